package sandbox

const (
	architecture      = 0xc00000b7 // AUDIT_ARCH_AARCH64
	sysOpen           = 0xffff     // there is only openat
	sysChown          = 0xfffe     // there are only fchown and fchownat
	sysLchown         = 0xfffd
	sysRename         = 0xfffc // there is only renameat
	sysProcessVMReadv = 270
	sysSeccomp        = 277
)
