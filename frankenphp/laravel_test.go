package frankenphp_test

import (
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/larder/larder/internal/testredis"
)

func TestPHPUnit(t *testing.T) {
	for _, store := range []string{"shm", "tiered"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			h := newHost(t)
			if store == "tiered" {
				h.env = append(h.env, "LARDER_REDIS=redis://"+testredis.Start(t).Addr)
			}
			output, err := h.run(larderPHP, "php-cli", "/usr/bin/phpunit", "--configuration", "../laravel/phpunit.xml")
			if err != nil || !strings.Contains(output, "\nOK (") {
				t.Fatalf("%v\n%s", err, output)
			}
		})
	}
}

func TestTheExample(t *testing.T) {
	s := newHost(t).serve("-worker", "../examples/laravel/public/index.php")
	for path, part := range map[string]string{"/rates": "EUR", "/products/1": "Jam", "/report": "orders"} {
		first := s.get(path)
		contains(t, first, part)
		s.expect(path, first)
	}
	product := s.get("/products/1")
	equal(t, "the import", s.do(http.MethodPost, "/import"), `{"imports":1}`)
	equal(t, "the product is loaded again", s.get("/products/1") != product, true)
	contains(t, s.get("/products/9"), "404")
	for i := range 5 {
		s.expect("/visits", `{"visits":`+strconv.Itoa(i+1)+"}")
	}
	contains(t, s.get("/visits"), "429")
}

func TestStockPHPBootsButRefusesToUseTheCache(t *testing.T) {
	h := newHost(t)
	output, err := h.run("/usr/bin/php", "../examples/laravel/artisan", "list")
	must(t, err)
	contains(t, output, "larder:intervals")
	for _, command := range []string{"test:remember", "test:write", "larder:intervals", "cache:clear"} {
		output, err := h.run("/usr/bin/php", testApp+"artisan.php", command)
		equal(t, command+" fails", err != nil, true)
		contains(t, output, "frankenphp php-cli artisan")
	}
}

func TestAnotherUsersTableIsAnErrorThatNamesBoth(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	h := newHost(t)
	nobody, err := user.Lookup("nobody")
	must(t, err)
	uid, err := strconv.Atoi(nobody.Uid)
	must(t, err)
	must(t, os.Chown(filepath.Join(h.dir, "larder.shop"), uid, -1))
	output, _ := h.run(larderPHP, "php-cli", testApp+"artisan.php", "test:write")
	equal(t, "both are named in "+output, regexp.MustCompile(`larder\.shop .*nobody.*root`).MatchString(output), true)
}

func TestAForkedChildGetsAnErrorAndNotAHang(t *testing.T) {
	output, err := newHost(t).run(larderPHP, "php-cli", testApp+"artisan.php", "test:fork")
	must(t, err)
	contains(t, output, "pcntl_fork", "\nparent")
}

func TestTheLastProcessFreesTheTable(t *testing.T) {
	h := newHost(t)
	s := h.worker()
	s.expect("/put/key?json=1", "1")
	must(t, h.cache.Close())
	path := filepath.Join(h.dir, "larder.shop")
	_, err := os.Stat(path)
	must(t, err)
	must(t, s.Signal(syscall.SIGTERM))
	eventually(t, "the table is gone", func() bool {
		_, err := os.Stat(path)
		return os.IsNotExist(err)
	})
}

func TestTheManualsCodeIsTheExamples(t *testing.T) {
	unindented := func(path string) string {
		text, err := os.ReadFile(path)
		must(t, err)
		return regexp.MustCompile(`(?m)^ +`).ReplaceAllString(string(text), "")
	}
	var example string
	for _, file := range []string{"config/cache.php", "app/AppServiceProvider.php", "routes/api.php"} {
		example += unindented("../examples/laravel/" + file)
	}
	blocks := regexp.MustCompile("(?s)```php\n(.*?)```").FindAllStringSubmatch(unindented("../docs/laravel.md"), -1)
	equal(t, "the manual has PHP in it", len(blocks) > 0, true)
	for _, block := range blocks {
		contains(t, example, block[1])
	}
}
