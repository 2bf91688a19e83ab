package expression_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/mapping/expression"
	"rollrank/internal/mapping/payload"
)

const event = `{"type":"gift","count":3,"date":"2023-12-25","n":42,"text":"42","agent":"007","price":2.55,"blank":"","none":null,
	"max":18446744073709551615,"wei":1500000000000000000000,"yes":"TRUE","user":{"id":7,"tags":["a","b"]},"odd key":1,"kafka":"own",
	"gifts":[{"n":1,"p":[1,2]},{"n":5,"p":[3]}],"inner":"{\"a\":[9]}","name":" 观众甲 "}`

func newScope() *expression.Scope {
	return &expression.Scope{
		Shape: &payload.Shape{}, Zone: time.FixedZone("", 8*3600), Streak: true,
		Fields: map[string]string{"who": "missing ?? user", "price": "price * 2", "total": "price * count"},
	}
}

func evaluate(t *testing.T, text string) string {
	t.Helper()
	scope := newScope()
	compiled, err := scope.Compile(text)
	if err != nil {
		return "refused: " + err.Error()
	}
	env := expression.Env{Timestamp: time.UnixMilli(1703462400100), Record: &kgo.Record{
		Topic: "gifts", Key: []byte("k"), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("1")}, {Key: "h", Value: []byte("2")}},
	}}
	if env.Root, err = new(payload.Decoder).JSON([]byte(event), scope.Shape); err != nil {
		t.Fatal(err)
	}
	result, err := compiled.Eval(&env)
	if err != nil {
		return "error: " + err.Error()
	}
	return result.Describe()
}

func TestMeaning(t *testing.T) {
	for want, texts := range map[string][]string{
		"true": {
			`n == text`, `text == 42.0`, `"10" > "9"`, `"b" > "a"`, `agent == 7`, `"0e1" != "0e2"`, `blank != 0`, `blank != nil`,
			`none == nil`, `none == null`, `user != nil`, `yes == true`, `yes && !none && !blank`, `1 < count <= 3`, `type == "gift" or 1 / blank`,
			`0.1 + 0.2 == 0.3`, `n / 9 * 9 == n`, `max == 18446744073709551615`, `max != 18_446_744_073_709_551_614`, `max - 1 < max`,
			`0.1234567890123456789 < 0.12345678901234567891`, `text in [1, 42]`, `"b" in user.tags`, `"id" in user`, `n not in none`,
			`type startsWith "g" and type endsWith "t" and n contains 2`, `type matches "^gi.t$"`, `none not contains "a"`,
			`any(gifts, .n > 4) && all(gifts, {#.n > 0}) && none(gifts, .n == 2)`, `kafka.timestamp > "2023-12-25 08:00"`,
			`date(date) == "2023-12-24T16:00:00Z"`, `"h" in kafka.headers`,
		},
		"false": {`none > 0`, `none <= 0`, `blank > 0`, `n == "gift"`, `1 == true`, `user == 1`, `none startsWith ""`},
		"nil":   {`a.b.c`, `n.b`, `a?.b`, `gifts[2]`, `gifts[none]`, `none * 2`, `"u:" + none`, `lower(none)`, `{a: 1}[type]`, `join([n, none])`, `none[1:]`},
		"7": {
			`user.id`, `user["id"]`, `$env.user.id`, `who.id`, `(n > 0 ? user : none).id`, `a.b ?? none ?? 7`, `[user][0].id`, `{42: 7}[n]`,
			`{(type): 7}.gift`, `agent * 1`, `count + "4"`, `int(7.9)`, `floor("7.9")`, `ceil(6.1)`, `round(6.5)`, `abs(-7)`, `n % 35`,
			`if count == 3 { 7 } else { 8 }`, `max(1, 7, count)`, `min([9, 7], n)`, `user["i" + "d"]`, `increase * 7`, `n / 6 | abs()`,
		},
		"-7":                   {`-user.id`, `round(-6.5)`, `floor(-6.1)`, `ceil(-7.9)`, `int(-7.9)`, `-n % 35`},
		"15.3":                 {`$env.price * 6`, `total`, `round(15.2951, 2)`, `153 * 10 ** -1`},
		"1500":                 {`wei / 1e18`},
		"6":                    {`sum(gifts, .n)`, `sum(gifts, sum(.p))`, `sum(map(gifts, #.n))`, `fromJSON(inner).a[0] - count`},
		"1":                    {`$env["odd key"]`, `count(gifts, .n > 1)`, `first(gifts).n`, `gifts[-2].n`, `len(gifts[1:])`, `weekday(date)`},
		"0":                    {`len(none)`, `sum(none)`, `hour(date)`},
		"1703462400000":        {`kafka.timestamp - 100`},
		"2023-02-01T00:00:00Z": {`date("01/02/2023 08", "02/01/2006 15")`, `date("2023-02-01", "2006-01-02", "UTC")`},
		`"007"`:                {`agent`, `string(agent)`, `max(agent, 3)`},
		`"42:gift"`:            {`n + ":" + type`, `join([n, type], ":")`},
		`"观众"`:                 {`trim(name)[:2]`, `name[1:-2]`, `trimSuffix(trim(name), "甲")`, `trim(name, " 甲")`},
		`"GIFT"`:               {`upper(type)`, `upper(trimPrefix("a" + type, "a"))`, `replace("G-IF-T", "-", "")`},
		`"12"`:                 {`split(date, "-")[1]`},
		`"b"`:                  {`last(user.tags)`, `lower("B")`},
		`"gifts k 2 own"`:      {`join([kafka.topic, kafka.key, kafka.headers["h"], $env.kafka], " ")`},
	} {
		for _, text := range texts {
			if got := evaluate(t, text); got != want {
				t.Errorf("%s is %s, want %s", text, got, want)
			}
		}
	}
}

func TestFaults(t *testing.T) {
	for want, texts := range map[string][]string{
		"error: overflow":                    {`max + 1`, `max * max`, `-max`, `n ** 20`},
		"error: division by zero":            {`1 / (n - 42)`, `n % 0`},
		`error: "gift" is not a number`:      {`type * 2`, `round(type)`},
		"error: 42 is not true or false":     {`n && true`, `n ? 1 : 2`},
		"error: cannot compare":              {`type < 1`, `user == user`},
		"error: an object is not a string":   {`lower(user)`},
		`error: "gift" is not an array`:      {`1 in type`},
		`error: "gift" does not fit`:         {`date(type, "2006")`},
		"error: not JSON":                    {`fromJSON(type)`},
		"refused: now() is refused":          {`now()`},
		"refused: reduce() is not supported": {`reduce(gifts, #acc + 1)`},
		"refused: nosuch() is not supported": {`nosuch(1)`},
		"refused: date.Year() is not":        {`date.Year()`},
		"refused: the operator .. is not":    {`n in 1..5`},
		"refused: let is not":                {`let a = 1; a`},
		"refused: #index is not":             {`any(gifts, #index > 0)`},
		"refused: ?: with":                   {`a ?: b`},
		"refused: kafka.offset is not":       {`kafka.offset`},
		"refused: lower() cannot take 2":     {`lower(a, b)`},
		"refused: matches needs":             {`a matches b`},
		"refused: error parsing regexp":      {`a matches "("`},
		"refused: the third argument":        {`date(a, "2006", "Nowhere")`, `date(a, "2006", zone)`},
		"refused: division by zero":          {`n * (1 / 0)`},
		"refused: unexpected token":          {`a = 1`, `a b`},
		"refused: increase may stand only as": {
			`increase + 1`, `increase * increase`, `1 / increase`, `increase % 2`, `round(increase * n)`, `increase ?? 1`,
			`increase > 1 ? 1 : 2`, `yes ? increase : 1`, `[increase][0]`, `increase.a`, `gifts[increase]`, `2 ** increase`,
		},
	} {
		for _, text := range texts {
			if got := evaluate(t, text); !strings.HasPrefix(got, want) {
				t.Errorf("%s gives %s, want %s", text, got, want)
			}
		}
	}
}

func TestIncreaseAsAFactor(t *testing.T) {
	for _, text := range []string{`increase`, `n * increase / 100`, `-(increase * (n + 1))`, `yes ? increase * 2 : increase`} {
		if compiled, err := newScope().Compile(text); err != nil || !compiled.PerIncrease {
			t.Errorf("%s is not per increase: %v", text, err)
		}
	}
}

func FuzzExpression(f *testing.F) {
	for _, text := range []string{`sum(gifts, .n * 2.5) ?? name[1:]`, `{a: 1}[type] ** 2 % max`, `date(date) < kafka.timestamp ? round(n, 2) : split(name, "")`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if first, second := evaluate(t, text), evaluate(t, text); first != second {
			t.Fatalf("%s, then %s", first, second)
		}
	})
}
