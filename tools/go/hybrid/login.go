package hybrid

import (
	"bytes"
	"net/http"
	"slices"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"
)

// FinishLogin parses a request, and calls [WebAuthn.ValidateLogin].
func (w *WebAuthn) FinishLogin(
	user webauthn.User, session webauthn.SessionData, request *http.Request,
) (*webauthn.Credential, error) {
	parsed, err := protocol.ParseCredentialRequestResponse(request)
	if err != nil {
		return nil, err
	}
	return w.ValidateLogin(user, session, parsed)
}

// FinishDiscoverableLogin is [WebAuthn.FinishPasskeyLogin] without the user.
func (w *WebAuthn) FinishDiscoverableLogin(
	handler webauthn.DiscoverableUserHandler, session webauthn.SessionData, request *http.Request,
) (*webauthn.Credential, error) {
	_, credential, err := w.FinishPasskeyLogin(handler, session, request)
	return credential, err
}

// FinishPasskeyLogin parses a request, and calls [WebAuthn.ValidatePasskeyLogin].
func (w *WebAuthn) FinishPasskeyLogin(
	handler webauthn.DiscoverableUserHandler, session webauthn.SessionData, request *http.Request,
) (webauthn.User, *webauthn.Credential, error) {
	parsed, err := protocol.ParseCredentialRequestResponse(request)
	if err != nil {
		return nil, nil, err
	}
	return w.ValidatePasskeyLogin(handler, session, parsed)
}

// ValidateLogin verifies a login by a user who was known when it began.
func (w *WebAuthn) ValidateLogin(
	user webauthn.User, session webauthn.SessionData, parsed *protocol.ParsedCredentialAssertionData,
) (*webauthn.Credential, error) {
	it := login{parsed: *parsed}
	shown, err := it.prepare(user)
	if err != nil {
		return nil, err
	}
	return it.finish(w.WebAuthn.ValidateLogin(shown, session, &it.parsed))
}

// ValidateDiscoverableLogin is [WebAuthn.ValidatePasskeyLogin] without the user.
func (w *WebAuthn) ValidateDiscoverableLogin(
	handler webauthn.DiscoverableUserHandler, session webauthn.SessionData,
	parsed *protocol.ParsedCredentialAssertionData,
) (*webauthn.Credential, error) {
	_, credential, err := w.ValidatePasskeyLogin(handler, session, parsed)
	return credential, err
}

// ValidatePasskeyLogin verifies a login by the user whom handler finds, and returns that user.
func (w *WebAuthn) ValidatePasskeyLogin(
	handler webauthn.DiscoverableUserHandler, session webauthn.SessionData,
	parsed *protocol.ParsedCredentialAssertionData,
) (webauthn.User, *webauthn.Credential, error) {
	it := login{parsed: *parsed}
	var user webauthn.User
	var refused error
	find := func(rawID, userHandle []byte) (shown webauthn.User, err error) {
		if user, err = handler(rawID, userHandle); err != nil || user == nil {
			return nil, err
		}
		shown, refused = it.prepare(user)
		return shown, refused
	}
	credential, err := it.finish(w.WebAuthn.ValidateDiscoverableLogin(find, session, &it.parsed))
	if refused != nil {
		// go-webauthn would report it as a failure to find the user.
		return nil, nil, refused
	}
	if err != nil {
		return nil, nil, err
	}
	return user, credential, nil
}

// login is the copy of a response that go-webauthn is shown.
type login struct {
	parsed protocol.ParsedCredentialAssertionData
	// realKey is set while a stand-in takes its place.
	realKey []byte
}

// prepare verifies the signature if the credential is a hybrid, and then puts a stand-in into the
// response and into the user whom it returns.
func (l *login) prepare(user webauthn.User) (webauthn.User, error) {
	credentials := slices.Clone(user.WebAuthnCredentials())
	used := slices.IndexFunc(credentials, func(it webauthn.Credential) bool {
		return bytes.Equal(it.ID, l.parsed.RawID)
	})
	if used >= 0 && isHybrid(credentials[used].PublicKey) {
		raw := l.parsed.Raw.AssertionResponse
		message := signedBytes(raw.AuthenticatorData, raw.ClientDataJSON)
		l.realKey = credentials[used].PublicKey
		standIn, err := exchange(l.realKey, message, l.parsed.Response.Signature)
		if err != nil {
			return nil, refusal(protocol.ErrAssertionSignature, err)
		}
		credentials[used].PublicKey, l.parsed.Response.Signature = standIn.key, standIn.signature
	}
	return shownUser{user, credentials}, nil
}

// finish puts the real key back, since a relying party stores the credential after each login.
func (l *login) finish(credential *webauthn.Credential, err error) (*webauthn.Credential, error) {
	if err == nil && l.realKey != nil {
		credential.PublicKey = l.realKey
	}
	return credential, err
}

type shownUser struct {
	webauthn.User
	credentials []webauthn.Credential
}

func (u shownUser) WebAuthnCredentials() []webauthn.Credential { return u.credentials }
