package hybrid

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"
	"github.com/go-webauthn/webauthn/webauthn"
	"github.com/google/uuid"
)

// BeginRegistration offers the hybrids and then go-webauthn's default algorithms, unless
// [webauthn.WithCredentialParameters] gives another list.
func (w *WebAuthn) BeginRegistration(
	user webauthn.User, opts ...webauthn.RegistrationOption,
) (*protocol.CredentialCreation, *webauthn.SessionData, error) {
	return w.BeginMediatedRegistration(user, protocol.MediationDefault, opts...)
}

// BeginMediatedRegistration offers the same algorithms as [WebAuthn.BeginRegistration].
func (w *WebAuthn) BeginMediatedRegistration(
	user webauthn.User, mediation protocol.CredentialMediationRequirement,
	opts ...webauthn.RegistrationOption,
) (*protocol.CredentialCreation, *webauthn.SessionData, error) {
	offered := append(CredentialParameters(), webauthn.CredentialParametersDefault()...)
	opts = append([]webauthn.RegistrationOption{webauthn.WithCredentialParameters(offered)}, opts...)
	return w.WebAuthn.BeginMediatedRegistration(user, mediation, opts...)
}

// FinishRegistration parses a request, and calls [WebAuthn.CreateCredential].
func (w *WebAuthn) FinishRegistration(
	user webauthn.User, session webauthn.SessionData, request *http.Request,
) (*webauthn.Credential, error) {
	parsed, err := protocol.ParseCredentialCreationResponse(request)
	if err != nil {
		return nil, err
	}
	return w.CreateCredential(user, session, parsed)
}

// CreateCredential verifies a registration. A hybrid's attestation must be "packed" or "none".
func (w *WebAuthn) CreateCredential(
	user webauthn.User, session webauthn.SessionData, parsed *protocol.ParsedCredentialCreationData,
) (*webauthn.Credential, error) {
	attestation := &parsed.Response.AttestationObject
	coseKey := attestation.AuthData.AttData.CredentialPublicKey
	if !isHybrid(coseKey) {
		return w.WebAuthn.CreateCredential(user, session, parsed)
	}
	key, err := parseKey(coseKey)
	if err != nil {
		return nil, refusal(protocol.ErrAttestationFormat, err)
	}
	offered := func(it protocol.CredentialParameter) bool { return it.Algorithm == key.alg }
	if !slices.ContainsFunc(session.CredParams, offered) {
		return nil, refusal(protocol.ErrAttestationFormat, errors.New("its algorithm was not offered"))
	}
	format := protocol.AttestationFormat(attestation.Format)
	if format != protocol.AttestationFormatPacked && format != protocol.AttestationFormatNone {
		return nil, refusal(protocol.ErrAttestationFormat, errors.New("its attestation is neither packed nor none"))
	}
	if _, certified := attestation.AttStatement["x5c"]; certified || format == protocol.AttestationFormatNone {
		// The credential has signed nothing, so go-webauthn can judge the original bytes: the
		// certificate's signature over the real key, and the roots that the relying party trusts.
		return w.WebAuthn.CreateCredential(user, session, parsed)
	}
	return w.createSelfAttested(user, session, parsed, key.alg)
}

func (w *WebAuthn) createSelfAttested(
	user webauthn.User, session webauthn.SessionData, parsed *protocol.ParsedCredentialCreationData,
	alg webauthncose.COSEAlgorithmIdentifier,
) (*webauthn.Credential, error) {
	original := &parsed.Response.AttestationObject
	if original.AttStatement["alg"] != int64(alg) {
		return nil, refusal(protocol.ErrInvalidAttestation, errors.New("its attestation names another algorithm"))
	}
	coseKey := original.AuthData.AttData.CredentialPublicKey
	signature, _ := original.AttStatement["sig"].([]byte)
	message := signedBytes(original.RawAuthData, parsed.Raw.AttestationResponse.ClientDataJSON)
	standIn, err := exchange(coseKey, message, signature)
	if err != nil {
		return nil, refusal(protocol.ErrInvalidAttestation, err)
	}

	copied := *parsed
	changed := &copied.Response.AttestationObject
	changed.AuthData.AttData.CredentialPublicKey = standIn.key
	changed.AttStatement = maps.Clone(original.AttStatement)
	changed.AttStatement["alg"] = int64(webauthncose.AlgES256)
	changed.AttStatement["sig"] = standIn.signature
	session.CredParams = []protocol.CredentialParameter{parameter(webauthncose.AlgES256)}
	// An authenticator's metadata lists its algorithms, so it is held to the real key, below.
	config := *w.Config
	config.MDS = nil
	credential, err := (&webauthn.WebAuthn{Config: &config}).CreateCredential(user, session, &copied)
	if err != nil {
		return nil, err
	}
	credential.PublicKey = coseKey

	aaguid, err := uuid.FromBytes(original.AuthData.AttData.AAGUID)
	if err != nil {
		return nil, refusal(protocol.ErrInvalidAttestation, err)
	}
	if err := protocol.ValidateMetadataWithAuthenticatorData(context.Background(), w.Config.MDS,
		aaguid, credential.AttestationType, original.Format, nil, &original.AuthData); err != nil {
		return nil, protocol.ErrInvalidAttestation.WithDetails(err.DevInfo).WithError(err)
	}
	return credential, nil
}
