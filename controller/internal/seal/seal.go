// Package seal encrypts secrets under the one key that stays outside Raft and backups. It knows nothing of the state.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/heporcloud/hepor/protocol"
)

// Purpose keeps a secret of one kind from being opened as another.
type Purpose string

// The purposes.
const (
	CAKey         Purpose = "ca-key"
	ControllerKey Purpose = "controller-key"
	environment   Purpose = "environment"
	password      Purpose = "bmc-password"
)

// ErrWrongKey means that a secret was sealed with another key, or has been changed since.
var ErrWrongKey = errors.New("the seal key is not this cluster's; copy the key file from one of its controllers")

const (
	keyPrefix = "hepor-seal-1."
	saltSize  = 24
)

// Key is a cluster's seal key.
type Key struct{ secret [32]byte }

// NewKey returns a random key.
func NewKey() *Key {
	var key Key
	_, _ = rand.Read(key.secret[:]) // never fails
	return &key
}

// ReadKey reads a key file.
func ReadKey(path string) (*Key, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the seal key: %w; copy it there from a controller of the cluster", err)
	} else if err != nil {
		return nil, fmt.Errorf("read the seal key: %w", err)
	}
	digits, marked := strings.CutPrefix(strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), keyPrefix)
	secret, err := hex.DecodeString(digits)
	if !marked || err != nil || len(secret) != len(Key{}.secret) {
		return nil, fmt.Errorf("%s is not a whole seal key, which is one line that starts with %q", path, keyPrefix)
	}
	return &Key{secret: [32]byte(secret)}, nil
}

// Write stores k in a file that only its owner can read.
func (k *Key) Write(path string) error {
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = renameio.WriteFile(path, []byte(keyPrefix+hex.EncodeToString(k.secret[:])+"\n"), 0o600)
	}
	if err != nil {
		return fmt.Errorf("write the seal key: %w", err)
	}
	return nil
}

func (k *Key) derive(label string, data []byte) []byte {
	mac := hmac.New(sha256.New, k.secret[:])
	mac.Write([]byte(label + "\x00"))
	mac.Write(data)
	return mac.Sum(nil)
}

// cipher gives each secret a key of its own, so that there is no limit on how many are sealed.
func (k *Key) cipher(purpose Purpose, salt []byte) cipher.AEAD {
	block, _ := aes.NewCipher(k.derive(string(purpose), salt)) // the size is right
	aead, _ := cipher.NewGCMWithRandomNonce(block)             // the block is AES
	return aead
}

// Seal encrypts a secret.
func (k *Key) Seal(purpose Purpose, secret []byte) []byte {
	salt := make([]byte, saltSize)
	_, _ = rand.Read(salt) // never fails
	return k.cipher(purpose, salt).Seal(salt, nil, secret, nil)
}

// Open reverses Seal.
func (k *Key) Open(purpose Purpose, sealed []byte) ([]byte, error) {
	if len(sealed) < saltSize {
		return nil, ErrWrongKey
	}
	secret, err := k.cipher(purpose, sealed[:saltSize]).Open(nil, nil, sealed[saltSize:], nil)
	if err != nil {
		return nil, ErrWrongKey
	}
	return secret, nil
}

// SealEnv returns state.Submission.SealedEnv, which is nil for an empty environment.
func (k *Key) SealEnv(env map[string]string) []byte {
	if len(env) == 0 {
		return nil
	}
	text, _ := json.Marshal(env) // strings always encode
	return k.Seal(environment, text)
}

// OpenEnv reverses SealEnv.
func (k *Key) OpenEnv(sealed []byte) (env map[string]string, err error) {
	if len(sealed) > 0 {
		var text []byte
		text, err = k.Open(environment, sealed)
		if err == nil {
			err = json.Unmarshal(text, &env)
		}
	}
	return env, err
}

// SealPassword returns state.Host.SealedPassword.
func (k *Key) SealPassword(text string) []byte { return k.Seal(password, []byte(text)) }

// OpenPassword reverses SealPassword. Nothing opens as the empty password.
func (k *Key) OpenPassword(sealed []byte) (string, error) {
	if len(sealed) == 0 {
		return "", nil
	}
	text, err := k.Open(password, sealed)
	return string(text), err
}

// Digest returns a hash in hex against which nobody without the key can test a guess at the data.
func (k *Key) Digest(data []byte) string { return hex.EncodeToString(k.derive("digest", data)) }

// MoveKey returns the secret of the migration to an attempt. No two migrations have the same one, since attempts' IDs
// are never used again, not even after a restore.
func (k *Key) MoveKey(target protocol.AttemptID) []byte {
	return k.derive("move", binary.BigEndian.AppendUint64(nil, uint64(target)))
}

// StepKey returns protocol.Allocation.Key for the run that begins with an attempt.
func (k *Key) StepKey(first protocol.AttemptID) []byte {
	return k.derive("steps", binary.BigEndian.AppendUint64(nil, uint64(first)))
}

// Signer returns the TLS key by which two holders of k recognise each other.
func (k *Key) Signer() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(k.derive("signer", nil)) }
