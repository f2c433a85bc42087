module median

go 1.26
