package synthesis

import (
	"strings"
	"testing"

	"terraform-provider-concerto/internal/concerto"
	"terraform-provider-concerto/internal/diag"
)

func TestDesigns(t *testing.T) {
	for name, c := range map[string]struct {
		given, candidates sketches
		change            func(r Request)
		want              string
	}{
		"a chain is added, and what is shared only once": {
			given: sketches{"app": "<sql <dns"}, candidates: sketches{"db": "+sql <dns", "bind": "+dns", "spare": "+mail"},
			want: "app.dns=bind-1 app.sql=db-1 db-1.dns=bind-1",
		},
		"a given provider comes before one that is added anyway": {
			given: sketches{"app": "<sql <cache", "db": "+sql"}, candidates: sketches{"all": "+sql +cache"},
			want: "app.cache=all-1 app.sql=db",
		},
		"the widest candidate is not always part of the fewest": {
			given:      sketches{"app": "<a <b <c <d <e <f"},
			candidates: sketches{"big": "+a +b +d +e", "left": "+a +b +c", "right": "+d +e +f", "c": "+c", "f": "+f"},
			want:       "app.a=left-1 app.b=left-1 app.c=left-1 app.d=right-1 app.e=right-1 app.f=right-1",
		},
		"a candidate that nothing can serve is passed over": {
			given: sketches{"app": "<sql"}, candidates: sketches{"a": "+sql <san", "b": "+sql <disk", "disk": "+disk"},
			want: "app.sql=b-1 b-1.disk=disk-1",
		},
		// The example of Zavattaro's talk on Aeolus (OPCT 2014).
		"krb5 and openldap bootstrap each other": {
			given: sketches{"krb5": "^libkrb <libldap"}, candidates: sketches{"krb5": "^libkrb <libldap", "openldap": "+libldap <libkrb"},
			want: "krb5.libldap=openldap-1 openldap-1.libkrb=krb5",
		},
		"both sides of a bootstrap are added": {
			given: sketches{"app": "<auth"}, candidates: sketches{"krb5": "+auth ~libkrb <libldap", "openldap": "+libldap )libkrb"},
			want: "app.auth=krb5-1 krb5-1.libldap=openldap-1 openldap-1.libkrb=krb5-1",
		},
		"a given provider that would deadlock gives way to a candidate": {
			given: sketches{"dns": "+dns <sql", "db": "+sql <dns"}, candidates: sketches{"hosts": "+dns"},
			want: "db.dns=hosts-1 dns.sql=db",
		},
		"a provider that would deadlock is not equally good": {
			given: sketches{"db": "+sql <dns", "pdns": "+dns <sql", "static": "+dns"},
			want:  "db.dns=static pdns.sql=db",
		},
		"a provider that stays is better than one that passes": {
			given: sketches{"app": "(repo", "a": "~repo", "b": "+repo"},
			want:  "app.repo=b",
		},
		"a peer gets a second instance": {
			given: sketches{"app": "<sql"}, candidates: sketches{"pair": "+sql ^peer <peer"},
			want: "app.sql=pair-1 pair-1.peer=pair-2 pair-2.peer=pair-1",
		},
		"a stopped provider is not reused": {
			given: sketches{"app": "<sql", "old": "+sql"}, candidates: sketches{"db": "+sql"},
			change: func(r Request) {
				edit(r.Instances, "old", func(i *concerto.Instance) { i.Behaviors = []string{"deploy", "stop"} })
			},
			want: "app.sql=db-1",
		},
		"a port that is not entered takes what is there, and adds nothing": {
			given: sketches{"db": "?store ?mail", "s3": "+store"}, candidates: sketches{"postfix": "+mail"},
			want: "db.store=s3",
		},
		"a trigger makes its ports needed": {
			given: sketches{"db": "?store"}, candidates: sketches{"s3": "+store"},
			change: func(r Request) {
				edit(r.Instances, "db", func(i *concerto.Instance) { i.Triggers = map[string]concerto.Value{"backup": {Text: "1"}} })
			},
			want: "db.store=s3-1",
		},
		"an empty group is a connection": {
			given: sketches{"app": "<sql"}, candidates: sketches{"db": "+sql"},
			change: func(r Request) {
				edit(r.Instances, "app", func(i *concerto.Instance) { i.Connections = map[string]concerto.Connection{"sql": {Group: true}} })
			},
		},
		"names that are or were in use are left alone": {
			given: sketches{"db-1": "<sql"}, candidates: sketches{"db": "+sql"},
			change: func(r Request) { edit(r.Instances, "db-1", func(i *concerto.Instance) { i.MovedFrom = "db-2" }) },
			want:   "db-1.sql=db-3",
		},
		"claims do not meet without hosts": {
			given: sketches{"app": "<http !tcp:80"}, candidates: sketches{"apache": "+http !tcp:80", "caddy": "+http !tcp:8080"},
			want: "app.http=apache-1",
		},
		"a claim on a known host rules a candidate out": {
			given: sketches{"app": "<http", "other": "!tcp:80"}, candidates: sketches{"apache": "+http !tcp:80", "caddy": "+http !tcp:8080"},
			change: func(r Request) {
				onA := func(i *concerto.Instance) { i.Host = "a" }
				edit(r.Instances, "other", onA)
				edit(r.Candidates, "apache", onA)
				edit(r.Candidates, "caddy", onA)
			},
			want: "app.http=caddy-1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := request(t, c.given, c.candidates)
			if c.change != nil {
				c.change(r)
			}
			d := complete(t, r)
			if got := strings.Join(wires(d), " "); got != c.want || !d.Minimal {
				t.Errorf("got %q, minimal %v; want %q", got, d.Minimal, c.want)
			}
			for added := range d.Added {
				if !strings.Contains(c.want+" ", "="+added+" ") {
					t.Errorf("%s is added for nobody", added)
				}
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		given, candidates sketches
		change            func(r Request)
		want              []string
	}{
		"a tie": {
			given: sketches{"app": "<sql", "a": "+sql", "b": "+sql"},
			want:  []string{"could serve app.sql", "a.sql\n  b.sql", "`connections` of app"},
		},
		"a tie for an added instance": {
			given: sketches{"app": "<sql", "a": "+dns", "b": "+dns"}, candidates: sketches{"db": "+sql <dns"},
			want: []string{"could serve db-1.dns", "a.dns\n  b.dns", "db-1 would be added"},
		},
		"a chain": {
			given: sketches{"app": "<sql"}, candidates: sketches{"db": "+sql <disk", "nfs": "+disk <net", "tmp": "~disk"},
			want: []string{`  app needs sql
    type db provides sql, but needs disk
      type nfs provides disk, but needs net
        no type provides net
      type tmp has the port disk, but it is down at running, where its behaviors end
`},
		},
		"a type that may not be added": {
			given: sketches{"app": "<sql"}, candidates: sketches{"db": "+sql"},
			change: func(r Request) { delete(r.Candidates, "db") },
			want:   []string{"type db provides sql, but is not among the candidates"},
		},
		"only itself": {
			given: sketches{"proxy": "<http +http"},
			want:  []string{"proxy provides http, but not to itself"},
		},
		"a cycle that cannot start": {
			given: sketches{"app": "<a"}, candidates: sketches{"hen": "+a <b", "egg": "+b <a"},
			want: []string{"type hen provides a, but needs b\n      type egg provides b, but first needs a, which closes a circle"},
		},
		"a cycle through a given instance": {
			given: sketches{"hen": "+a <b"}, candidates: sketches{"egg": "+b <a"},
			want: []string{"No completion", "connect egg-1.a to hen.a", "connect hen.b to egg-1.b", "deadlock"},
		},
		"given claims that collide": {
			given: sketches{"a": "!tcp:80 <sql", "b": "!tcp:80"}, candidates: sketches{"db": "+sql"},
			change: func(r Request) {
				edit(r.Instances, "a", func(i *concerto.Instance) { i.Host = concerto.Local })
				edit(r.Instances, "b", func(i *concerto.Instance) { i.Host = concerto.Local })
			},
			want: []string{`a and b both end up holding the claim "tcp:80" on host local`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := request(t, c.given, c.candidates)
			if c.change != nil {
				c.change(r)
			}
			d, problems := Complete(r)
			if d != nil || len(problems) != 1 || problems[0].Kind != diag.Impossible {
				t.Fatalf("got %v and %+v", d, problems)
			}
			for _, want := range c.want {
				if !strings.Contains(problems.String(), want) {
					t.Errorf("no %q in:\n%v", want, problems)
				}
			}
		})
	}
}
