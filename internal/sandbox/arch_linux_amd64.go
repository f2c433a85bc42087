package sandbox

import "syscall"

const (
	architecture      = 0xc000003e // AUDIT_ARCH_X86_64
	sysOpen           = syscall.SYS_OPEN
	sysChown          = syscall.SYS_CHOWN
	sysLchown         = syscall.SYS_LCHOWN
	sysRename         = syscall.SYS_RENAME
	sysProcessVMReadv = 310
	sysSeccomp        = 317
)
