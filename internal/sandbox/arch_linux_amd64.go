package sandbox

import "syscall"

const (
	architecture = 0xc000003e // AUDIT_ARCH_X86_64
	sysOpen      = syscall.SYS_OPEN
	sysSeccomp   = 317
)
