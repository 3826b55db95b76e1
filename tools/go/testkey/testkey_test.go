package testkey_test

import (
	"errors"
	"strings"
	"testing"

	"nestkey/testkey"
)

func TestARefusalHasTheBrowsersNameAndTheKeyGoesOn(t *testing.T) {
	const origin = "https://example.org"
	const request = `{"challenge": "AAAAAAAAAAAAAAAAAAAAAA"}`
	key := testkey.Open(t)
	_, err := key.Get(request, origin)
	if it, ok := errors.AsType[*testkey.Error](err); !ok || it.Name != "NotAllowedError" {
		t.Errorf("an empty key answered %v", err)
	}
	if _, err := key.Create([]byte(`{
		"rp": {"name": "Example"}, "user": {"id": "dXNlcg", "name": "a", "displayName": "A"},
		"challenge": "AAAAAAAAAAAAAAAAAAAAAA", "pubKeyCredParams": [{"type": "public-key", "alg": -50}],
		"authenticatorSelection": {"residentKey": "required"}
	}`), origin); err != nil {
		t.Fatal(err)
	}
	if login, err := key.Get(request, origin); !strings.Contains(string(login), `"dXNlcg"`) {
		t.Errorf("the login does not name the user: %v", err)
	}
}
