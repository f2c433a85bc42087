package sandbox

const (
	architecture = 0xc00000b7 // AUDIT_ARCH_AARCH64
	sysOpen      = 0xffff     // there is only openat
	sysSeccomp   = 277
)
