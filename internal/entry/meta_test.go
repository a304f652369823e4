package entry

import (
	"encoding/hex"
	"reflect"
	"testing"
	"time"

	"github.com/larder/larder/store"
)

func parseHex(t *testing.T, stored string) (m Meta) {
	t.Helper()
	b, err := hex.DecodeString(stored)
	if err != nil {
		t.Fatal(err)
	}
	m.Parse(b)
	return m
}

// Entries in Redis and in kept tables hold the bytes in these tests. They never change.

func TestMetadataVersion1IsRead(t *testing.T) {
	want := Meta{JSONShape: 300, Took: time.Millisecond, Fresh: time.Second, Tags: []Tag{{"t", 7}}}
	if got := parseHex(t, "01ac02c0843d8094ebdc03017407"); !reflect.DeepEqual(got, want) {
		t.Errorf("it is read as %+v", got)
	}
}

func TestMetadataVersion2IsWrittenAndRead(t *testing.T) {
	for stored, want := range map[string]Meta{
		"02":                             {},
		"0201000000":                     {Kind: Absent},
		"0202000000":                     {Kind: Private},
		"0200ac02c0843d8094ebdc03017407": {Lineage: 300, Took: time.Millisecond, Fresh: time.Second, Tags: []Tag{{"t", 7}}},
	} {
		if got := hex.EncodeToString(want.AppendTo(nil, store.Packed)); got != stored {
			t.Errorf("%+v is written as %s", want, got)
		}
		if got := parseHex(t, stored); !reflect.DeepEqual(got, want) {
			t.Errorf("%s is read as %+v", stored, got)
		}
	}
}

func TestMetadataVersion1IsWrittenWhereItServes(t *testing.T) {
	m := Meta{Took: time.Millisecond, Tags: []Tag{{"t", 7}}}
	if got := hex.EncodeToString(m.AppendTo(nil, store.String)); got != "0100c0843d00017407" {
		t.Errorf("it is written as %s", got)
	}
}

func TestOtherMetadataIsUnreadable(t *testing.T) {
	for _, stored := range []string{"01", "03", "0203000000", "020000", "02000000000574", "02000000000007"} {
		if got := parseHex(t, stored); !reflect.DeepEqual(got, Meta{Kind: Unreadable}) {
			t.Errorf("%s is read as %+v", stored, got)
		}
	}
}
