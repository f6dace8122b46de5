package seal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyTheSameKeyAndPurposeOpen(t *testing.T) {
	key := NewKey()
	sealed := key.SealPassword("secret")
	if text, err := key.OpenPassword(sealed); text != "secret" || bytes.Equal(sealed, key.SealPassword("secret")) {
		t.Errorf("opened %q, %v", text, err)
	}
	_, otherKey := NewKey().OpenPassword(sealed)
	_, otherPurpose := key.OpenEnv(sealed)
	_, short := key.OpenPassword(sealed[:saltSize+1])
	for _, err := range []error{otherKey, otherPurpose, short} {
		if !errors.Is(err, ErrWrongKey) {
			t.Errorf("got %v", err)
		}
	}
}

func TestKeyFile(t *testing.T) {
	key, path := NewKey(), filepath.Join(t.TempDir(), "seal.key")
	if err := key.Write(path); err != nil {
		t.Fatal(err)
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v", info.Mode())
	}
	text, _ := os.ReadFile(path)
	line := string(bytes.TrimSpace(text))
	for content, good := range map[string]bool{"\ufeff" + line + "\r\n": true, line[:len(line)-2]: false, "": false} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if read, err := ReadKey(path); (err == nil) != good || good && *read != *key {
			t.Errorf("%q: %v", content, err)
		}
	}
}
