//go:build linux

package values

import (
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	"entgo.io/ent/dialect"
	entsql "entgo.io/ent/dialect/sql"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	_ "modernc.org/sqlite"

	"github.com/larder/larder"
	"github.com/larder/larder/integration/values/ent"
	"github.com/larder/larder/integration/values/ent/user"
	"github.com/larder/larder/integration/values/shoppb"
	"github.com/larder/larder/store/memory"
)

func TestOneCodecStoresEveryProtobufMessage(t *testing.T) {
	type page struct {
		*shoppb.Card
		Orders []*shoppb.Order
		Total  int
	}
	order := &shoppb.Order{
		Id: 7, Placed: timestamppb.Now(), Lines: []*shoppb.Order_Line{{Sku: "jam", Quantity: new(int32(0))}, {}},
		Payment: &shoppb.Order_Card{Card: &shoppb.Card{LastDigits: "4242"}},
	}
	emptyVoucher := &shoppb.Order{Payment: &shoppb.Order_Voucher{}}
	o := larder.Options{Codecs: []larder.Codec{larder.NewCodec(proto.Marshal, proto.Unmarshal)}}
	onEveryStore(t, o, func(t *testing.T, a, b *larder.Cache) {
		for _, got := range versions(t, a, b, "order", order) {
			equal(t, proto.Equal(got, order), true)
			got.Lines[0].Sku = "changed by a caller"
		}
		equal(t, proto.Equal(get[*shoppb.Order](t, b, "order"), order), true)

		for _, got := range versions(t, a, b, "page", page{&shoppb.Card{LastDigits: "1"}, []*shoppb.Order{emptyVoucher, nil, {}}, 3}) {
			equal(t, proto.Equal(got.Orders[0], emptyVoucher), true)
			equal(t, got.Orders[1] == nil && got.Orders[2] != nil && got.LastDigits == "1" && got.Total == 3, true)
		}
		_, _, err := larder.Get[*shoppb.Card](ctx, b, "order")
		equal(t, errors.Is(err, larder.ErrWrongType), true)
	})
}

func TestOneCodecStoresAnEntModel(t *testing.T) {
	db := must(sql.Open("sqlite", "file:"+t.TempDir()+"/db?_pragma=foreign_keys(1)"))
	client := ent.NewClient(ent.Driver(entsql.OpenDB(dialect.SQLite, db)))
	defer client.Close()
	check(client.Schema.Create(ctx))
	bob := client.User.Create().SetName("Bob").SetPasswordHash("b").SaveX(ctx)
	client.User.Create().SetName("Ada").SetPasswordHash("a").SetSubscribed(false).AddReports(bob).SaveX(ctx)
	ada := client.User.Query().Where(user.Name("Ada")).WithReports().OnlyX(ctx)

	onEveryStore(t, larder.Options{Codecs: []larder.Codec{entCodec()}}, func(t *testing.T, a, b *larder.Cache) {
		for _, got := range versions(t, a, b, "users", []*ent.User{ada}) {
			equal(t, got[0].String(), ada.String())
			equal(t, got[0].PasswordHash, "a")
			equal(t, got[0].Subscribed != nil && got[0].Edges.Reports[0].Subscribed == nil, true)
			equal(t, got[0].Edges.Reports[0].PasswordHash, "b")
		}
	})
}

func TestAGeneratedTypeWithoutACodecIsRefusedWithAdvice(t *testing.T) {
	c := must(larder.New(must(memory.New(memory.Options{})), larder.Options{}))
	defer c.Close()
	for name, err := range map[string]error{
		"*shoppb.Order": larder.Set(ctx, c, "k", []*shoppb.Order{}, time.Hour),
		"*ent.User":     larder.Set(ctx, c, "k", &ent.User{}, time.Hour),
	} {
		if !errors.Is(err, larder.ErrUnsupportedValue) || !strings.Contains(err.Error(), "for "+name+" to Options.Codecs") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
