// Package cursor turns a position in a list into an opaque token and back.
//
// A token is encrypted and authenticated, belongs to one purpose, and is safe
// in a URL as it is. Package keyset builds on this one; use it directly when
// you write the SQL yourself.
package cursor

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"golang.org/x/crypto/chacha20poly1305"
)

// ErrInvalid reports a token that is altered, foreign or expired. It is the
// client's fault: answer with HTTP 400.
var ErrInvalid = errors.New("invalid cursor")

const (
	minKeySize = 32
	// keyLabel separates the cursor key from other keys derived from the app key.
	keyLabel = "larder cursor v1"
)

// Options configures a Codec. The zero value is ready to use.
type Options struct {
	// OldKeys are earlier app keys. Their tokens still open; none is issued.
	OldKeys [][]byte
	// MaxAge is how long a token opens after it was issued. Default: for ever.
	MaxAge time.Duration
}

// Codec issues and opens tokens. It is safe for concurrent use.
type Codec struct {
	key     []byte        // the current key, for SealAll
	ciphers []cipher.AEAD // of the current key, then of the old ones
	maxAge  time.Duration
}

// New returns a Codec whose keys derive from appKey, a secret of at least 32
// random bytes that every worker shares.
func New(appKey []byte, o Options) (*Codec, error) {
	if o.MaxAge != 0 && o.MaxAge < time.Millisecond {
		return nil, fmt.Errorf("cursor: MaxAge is %v; want 0 or at least 1ms, such as 300*time.Second", o.MaxAge)
	}
	key, current, err := deriveKey(appKey)
	if err != nil {
		return nil, fmt.Errorf("cursor: app key: %w", err)
	}
	c := &Codec{key: key, ciphers: []cipher.AEAD{current}, maxAge: o.MaxAge}
	for i, oldKey := range o.OldKeys {
		_, old, err := deriveKey(oldKey)
		if err != nil {
			return nil, fmt.Errorf("cursor: OldKeys[%d]: %w", i, err)
		}
		c.ciphers = append(c.ciphers, old)
	}
	return c, nil
}

// deriveKey returns the cursor key for an app key, and its cipher.
func deriveKey(appKey []byte) ([]byte, cipher.AEAD, error) {
	if len(appKey) < minKeySize {
		return nil, nil, fmt.Errorf("has %d bytes, needs at least %d", len(appKey), minKeySize)
	}
	key, err := hkdf.Key(sha256.New, appKey, nil, keyLabel, chacha20poly1305.KeySize)
	if err != nil {
		return nil, nil, err
	}
	aead, err := chacha20poly1305.NewX(key)
	return key, aead, err
}
