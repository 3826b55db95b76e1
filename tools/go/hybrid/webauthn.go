package hybrid

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"slices"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncbor"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"
	"github.com/go-webauthn/webauthn/webauthn"
)

// WebAuthn has the methods of [webauthn.WebAuthn], and also accepts the hybrids.
//
// It verifies a hybrid signature itself. Then it hands go-webauthn the same ceremony with a
// throw-away ES256 key and signature in the hybrid's place, so that go-webauthn makes every other
// check. The credentials that it returns hold the real key. Other algorithms pass through.
type WebAuthn struct {
	*webauthn.WebAuthn
}

// New takes the place of [webauthn.New].
func New(config *webauthn.Config) (*WebAuthn, error) {
	library, err := webauthn.New(config)
	if err != nil {
		return nil, err
	}
	return &WebAuthn{library}, nil
}

// CredentialParameters lists the three hybrids, strongest first, for
// [webauthn.WithCredentialParameters].
func CredentialParameters() []protocol.CredentialParameter {
	return []protocol.CredentialParameter{parameter(Alg87), parameter(Alg65), parameter(Alg44)}
}

func parameter(alg webauthncose.COSEAlgorithmIdentifier) protocol.CredentialParameter {
	return protocol.CredentialParameter{Type: protocol.PublicKeyCredentialType, Algorithm: alg}
}

// signedBytes is what an authenticator signs, in a registration and in a login alike.
func signedBytes(authData, clientDataJSON []byte) []byte {
	digest := sha256.Sum256(clientDataJSON)
	return slices.Concat(authData, digest[:])
}

// standIn is an ES256 key in COSE, and the only signature that it will ever make.
type standIn struct {
	key, signature []byte
}

// exchange returns a stand-in for a hybrid signature, if that verifies. Both cover the same bytes.
func exchange(coseKey, message, signature []byte) (*standIn, error) {
	if err := Verify(coseKey, message, signature); err != nil {
		return nil, err
	}
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	point, err := private.PublicKey.Bytes()
	if err != nil {
		return nil, err
	}
	var it standIn
	it.key, err = webauthncbor.Marshal(webauthncose.EC2PublicKeyData{
		PublicKeyData: webauthncose.PublicKeyData{
			KeyType:   int64(webauthncose.EllipticKey),
			Algorithm: int64(webauthncose.AlgES256),
		},
		Curve:  int64(webauthncose.P256),
		XCoord: point[1 : 1+pointLen/2],
		YCoord: point[1+pointLen/2:],
	})
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(message)
	it.signature, err = ecdsa.SignASN1(rand.Reader, private, digest[:])
	return &it, err
}

func refusal(kind *protocol.Error, cause error) error {
	return kind.WithDetails("Error validating the hybrid: " + cause.Error()).WithError(cause)
}
