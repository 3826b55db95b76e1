// Package hybrid verifies nestkey's hybrid signatures, which nest ECDSA on P-256 in ML-DSA, and
// adds them to go-webauthn.
//
// A relying party that uses go-webauthn calls [New] in place of webauthn.New. Any other calls
// [Verify]. docs/hybrid-format.md, in nestkey's repository, defines the bytes.
package hybrid

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/cloudflare/circl/sign"
	"github.com/cloudflare/circl/sign/mldsa/mldsa44"
	"github.com/cloudflare/circl/sign/mldsa/mldsa65"
	"github.com/cloudflare/circl/sign/mldsa/mldsa87"
	"github.com/go-webauthn/webauthn/protocol/webauthncbor"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"
)

// The COSE identifiers of the hybrids with ML-DSA-44, ML-DSA-65 and ML-DSA-87.
const (
	Alg44 webauthncose.COSEAlgorithmIdentifier = -65644
	Alg65 webauthncose.COSEAlgorithmIdentifier = -65665
	Alg87 webauthncose.COSEAlgorithmIdentifier = -65687
)

const (
	labelPrefix  = "nestkey-hybrid-v1-P256-"
	pointLen     = 65
	derSequence  = 0x30
	derHeaderLen = 2
)

var schemes = map[webauthncose.COSEAlgorithmIdentifier]sign.Scheme{
	Alg44: mldsa44.Scheme(),
	Alg65: mldsa65.Scheme(),
	Alg87: mldsa87.Scheme(),
}

// Verify returns nil if both halves of a hybrid signature verify, or else an error that says why.
//
// coseKey is the credential's public key in CBOR. In WebAuthn, message is the authenticator data
// followed by the SHA-256 of the client data.
func Verify(coseKey, message, signature []byte) error {
	key, err := parseKey(coseKey)
	if err != nil {
		return err
	}
	return key.verify(message, signature)
}

type publicKey struct {
	alg   webauthncose.COSEAlgorithmIdentifier
	inner *ecdsa.PublicKey
	outer sign.PublicKey
}

// isHybrid reports whether a key names a hybrid, as go-webauthn reads it. It may be malformed.
func isHybrid(coseKey []byte) bool {
	var header webauthncose.PublicKeyData
	err := webauthncbor.Unmarshal(coseKey, &header)
	return err == nil && schemes[webauthncose.COSEAlgorithmIdentifier(header.Algorithm)] != nil
}

func parseKey(coseKey []byte) (*publicKey, error) {
	if !isHybrid(coseKey) {
		return nil, errors.New("the COSE key is not that of a hybrid")
	}
	var fields struct {
		Type   webauthncose.COSEKeyType             `cbor:"1,keyasint"`
		Alg    webauthncose.COSEAlgorithmIdentifier `cbor:"3,keyasint"`
		Public []byte                               `cbor:"-1,keyasint"`
	}
	if webauthncbor.Unmarshal(coseKey, &fields) != nil || fields.Type != webauthncose.AKP {
		return nil, errors.New("a hybrid key has key type AKP (7) and its bytes under label -1")
	}
	// Encoding it again exposes whatever two parsers could read differently.
	if again, err := webauthncbor.Marshal(fields); err != nil || !bytes.Equal(again, coseKey) {
		return nil, errors.New("the COSE key is not a canonical CBOR map of its three members")
	}
	scheme := schemes[fields.Alg]
	if want := pointLen + scheme.PublicKeySize(); len(fields.Public) != want {
		return nil, fmt.Errorf("the public key is %d bytes long, and not %d", len(fields.Public), want)
	}
	inner, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), fields.Public[:pointLen])
	if err != nil {
		return nil, errors.New("the key does not start with an uncompressed P-256 point")
	}
	outer, err := scheme.UnmarshalBinaryPublicKey(fields.Public[pointLen:])
	if err != nil {
		return nil, err
	}
	return &publicKey{fields.Alg, inner, outer}, nil
}

func (key *publicKey) verify(message, signature []byte) error {
	if len(signature) < derHeaderLen || signature[0] != derSequence {
		return errors.New("the signature does not start with an ECDSA half in DER")
	}
	scheme := schemes[key.alg]
	boundary := min(derHeaderLen+int(signature[1]), len(signature))
	inner, outer := signature[:boundary], signature[boundary:]
	if len(outer) != scheme.SignatureSize() {
		return fmt.Errorf("the %s half of the signature is %d bytes long, and not %d",
			scheme.Name(), len(outer), scheme.SignatureSize())
	}
	labelled := slices.Concat([]byte(labelPrefix+scheme.Name()), message)
	digest := sha256.Sum256(labelled)
	// VerifyASN1 takes strict DER only, and either value of s.
	if !ecdsa.VerifyASN1(key.inner, digest[:], inner) {
		return errors.New("the ECDSA half of the signature does not verify")
	}
	if !scheme.Verify(key.outer, slices.Concat(labelled, inner), outer, nil) {
		return fmt.Errorf("the %s half of the signature does not verify", scheme.Name())
	}
	return nil
}
