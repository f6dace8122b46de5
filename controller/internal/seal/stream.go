package seal

import (
	"errors"
	"io"

	"filippo.io/age"
)

const streamKey Purpose = "stream-key"

const stanzaType = "hepor-seal"

// recipient lets a Key stand where age expects a public or a private key.
type recipient struct{ key *Key }

func (r recipient) Wrap(fileKey []byte) ([]*age.Stanza, error) {
	return []*age.Stanza{{Type: stanzaType, Body: r.key.Seal(streamKey, fileKey)}}, nil
}

func (r recipient) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	if len(stanzas) != 1 || stanzas[0].Type != stanzaType {
		return nil, errors.New("it is not sealed with a seal key")
	}
	return r.key.Open(streamKey, stanzas[0].Body)
}

// SealStream encrypts what is written, in the age format. The stream is complete once the writer is closed.
func (k *Key) SealStream(to io.Writer) (io.WriteCloser, error) { return age.Encrypt(to, recipient{k}) }

// OpenStream reverses SealStream. The reader returns only authenticated bytes, and fails if the stream is cut short.
func (k *Key) OpenStream(from io.Reader) (io.Reader, error) {
	plain, err := age.Decrypt(from, recipient{k})
	if errors.Is(err, ErrWrongKey) {
		return nil, ErrWrongKey
	}
	return plain, err
}
