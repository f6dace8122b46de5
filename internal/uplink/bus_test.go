package uplink

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"net"
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

func TestOnlyASlowControllerRaisesTheStrain(t *testing.T) {
	stored, keyErr := NewKey()
	key, parseErr := x509.ParsePKCS8PrivateKey(stored)
	mute, listenErr := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(keyErr, parseErr, listenErr); err != nil {
		t.Fatal(err)
	}
	signer, _ := key.(crypto.Signer)
	own, err := x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), signer.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	id := Identity{Host: "a", Key: stored, Credentials: protocol.Credentials{
		Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: own})),
		Controllers: []protocol.Endpoints{{Bus: mute.Addr().String()}},
	}}
	var pace Pace
	if _, err := id.Connect(t.Context(), slog.Default(), &pace); err == nil || pace.strain != 1 {
		t.Errorf("a controller that never answers gave %v and the strain %d", err, pace.strain)
	}
	mute.Close()
	if _, err := id.Connect(t.Context(), slog.Default(), &pace); !Unreachable(err) || pace.strain != 0 {
		t.Errorf("a closed port gave %v and the strain %d", err, pace.strain)
	}
}
