package sandbox

import (
	"os/user"
	"path/filepath"
	"slices"
	"testing"

	"tau/internal/sys/fsutil"
)

func TestCredentialsAreHiddenInBothHomeFolders(t *testing.T) {
	account, err := user.Current()
	if err != nil {
		t.Skip("this user has no account:", err)
	}
	scratch := t.TempDir()
	stores := (&Policy{Env: []string{"HOME=" + scratch}}).credentialStores()
	for _, home := range []string{scratch, account.HomeDir} {
		if keys := fsutil.RealPath(filepath.Join(home, ".ssh")); !slices.Contains(stores, keys) {
			t.Errorf("%s is not hidden", keys)
		}
	}
}
