package cursor

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"golang.org/x/crypto/chacha20poly1305"
)

// A token is the unpadded URL-safe base64 of
//
//	version (1) | issued, Unix ms (6) | random (12) | ciphertext | tag (16)
//
// The first three fields, padded with zeros, are the XChaCha20-Poly1305 nonce,
// which authenticates them. A nonce repeats only if 96 random bits do within
// one millisecond. The purpose is the associated data.
//
// Issued tokens must open in every later release: a change needs a new version.
const (
	version    = 1
	randomAt   = 7
	headerSize = randomAt + 12
	nonceSize  = chacha20poly1305.NonceSizeX
	overhead   = headerSize + chacha20poly1305.Overhead
)

// MaxLength is the length of the longest token, in characters.
const MaxLength = 4096

const maxPayload = MaxLength/4*3 - overhead

var (
	encoding = base64.RawURLEncoding.Strict()

	errMalformed = fmt.Errorf("%w: malformed", ErrInvalid)
	errForeign   = fmt.Errorf("%w: altered, or issued for another list", ErrInvalid)
	errExpired   = fmt.Errorf("%w: expired", ErrInvalid)
	errNoPurpose = errors.New("cursor: the purpose is empty")
)

// Seal is Encode for a position that the caller has already turned into bytes.
func (c *Codec) Seal(purpose string, payload []byte) (string, error) {
	if purpose == "" {
		return "", errNoPurpose
	}
	if len(payload) > maxPayload {
		return "", fmt.Errorf("cursor: the position takes %d bytes; a token holds %d", len(payload), maxPayload)
	}
	size := overhead + len(payload)
	nonce, label, raw := workspace(purpose, size+encoding.EncodedLen(size))
	binary.BigEndian.PutUint64(nonce, version<<56|uint64(time.Now().UnixMilli())<<16>>8)
	rand.Read(nonce[randomAt:headerSize])
	raw = c.keys[0].Seal(append(raw, nonce[:headerSize]...), nonce, payload, label)
	return string(encoding.AppendEncode(raw[size:], raw)), nil
}

// Open returns the payload of a token that Seal issued for purpose, or ErrInvalid.
func (c *Codec) Open(purpose, token string) ([]byte, error) {
	if purpose == "" {
		return nil, errNoPurpose
	}
	if len(token) > MaxLength {
		return nil, errMalformed
	}
	nonce, label, raw := workspace(purpose, 2*encoding.DecodedLen(len(token)))
	raw, err := encoding.AppendDecode(raw, []byte(token))
	// The decoder skips line breaks, which would give a token many spellings.
	if err != nil || encoding.EncodedLen(len(raw)) != len(token) || len(raw) < overhead || raw[0] != version {
		return nil, errMalformed
	}
	copy(nonce, raw[:headerSize])
	for _, key := range c.keys {
		// Not in place: a failed attempt wipes its output.
		payload, err := key.Open(raw[len(raw):], nonce, raw[headerSize:], label)
		if err != nil {
			continue
		}
		issued := time.UnixMilli(int64(binary.BigEndian.Uint64(nonce) << 8 >> 16))
		if c.maxAge > 0 && time.Since(issued) > c.maxAge {
			return nil, errExpired
		}
		return payload, nil
	}
	return nil, errForeign
}

// workspace carves a zero nonce, the purpose as bytes and an empty buffer of
// the given capacity out of one allocation.
func workspace(purpose string, capacity int) (nonce, label, buf []byte) {
	all := append(make([]byte, nonceSize, nonceSize+len(purpose)+capacity), purpose...)
	return all[:nonceSize], all[nonceSize:], all[len(all):]
}
