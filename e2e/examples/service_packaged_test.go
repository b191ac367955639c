//go:build examples && linux

package examples

import (
	"fmt"
	"testing"

	"terraform-provider-concerto/internal/testkit/tftest"
)

func TestServiceRunsRedis(t *testing.T) {
	s := newServiceSite(t, tftest.Tofu)
	s.Env = append(s.Env, "TF_VAR_password=first-secret")
	const redis = `
  name     = "redis"
  replicas = { a = { host = "a", port = 6379 } }
  packages = ["redis-server"]
  unit     = "redis-server"
  secrets  = { REDISCLI_AUTH = "key" }
  ready    = "redis-cli ping | grep -x PONG"
  files = {
    "/etc/redis/redis.conf" = {
      content = "bind 127.0.0.1\ndir /var/lib/redis\nappendonly yes\nrequirepass {{REDISCLI_AUTH}}\n"
      owner   = "redis"
      drift   = false
    }
  }`
	ask := func(secret, command string) string {
		return s.a.Run("REDISCLI_AUTH=" + secret + " redis-cli " + command)
	}
	packaged := s.a.Run("cat /etc/redis/redis.conf")

	s.call(redis).TryApply("-var=password=").Fails("The secret REDISCLI_AUTH is empty")
	s.Apply().Omits(advice...)
	expect(t, "the file", s.a.Run("stat -c '%U %a' /etc/redis/redis.conf"), "redis 600")
	expect(t, "a write", ask("first-secret", "set order 1"), "OK")
	expect(t, "a rewrite of its own file", ask("first-secret", "config rewrite"), "OK")
	s.ExpectEmptyPlan()

	s.Env = append(s.Env, "TF_VAR_password=second-secret")
	s.Apply().Omits("drifted", "second-secret")
	expect(t, "a read with the new secret", ask("second-secret", "get order"), "1")

	s.a.PowerCycle()
	s.site.Until("Redis to be back", func() bool { return s.a.Holds("REDISCLI_AUTH=second-secret redis-cli get order | grep -x 1") })
	s.ExpectEmptyPlan()

	s.Destroy()
	expect(t, "the package's file is back", s.a.Run("cat /etc/redis/redis.conf") == packaged, true)
	s.a.Run("! systemctl is-active redis-server && ! systemctl is-enabled redis-server && test -d /var/lib/redis/appendonlydir")
	expectNoTrace(t, s.a, "first-secret", "second-secret")
}

func TestServiceInstallsMemcached(t *testing.T) {
	s := newServiceSite(t, tftest.Terraform)
	const memcached = `
  name     = "cache"
  replicas = { a = { host = "a", port = 11300 } }
  packages = ["memcached"]
  unit     = "memcached"
  files    = { "/etc/memcached.conf" = { content = "-u memcache\n-l 127.0.0.1\n-p 11300\n-m %d\n" } }`
	limit := func() string {
		return s.a.Run(`/usr/share/memcached/scripts/memcached-tool 127.0.0.1:11300 settings | awk '$1 == "maxbytes" { print $2 / 2^20 }'`)
	}
	// The first installation dies half-way.
	s.a.Run(`printf '#!/bin/sh\nrm /usr/sbin/adduser; mv /usr/sbin/adduser.real /usr/sbin/adduser; kill -s KILL $(pgrep -x dpkg); exit 1\n' >/tmp/adduser
chmod +x /tmp/adduser; mv /usr/sbin/adduser /usr/sbin/adduser.real; mv /tmp/adduser /usr/sbin`)
	s.call(fmt.Sprintf(memcached, 32)).TryApply().Fails("cache.a.install")
	s.Apply()
	expect(t, "megabytes", limit(), "32")
	expect(t, "starts, of which none is apt's", s.a.Run("journalctl -u memcached | grep -c ' Started '"), "1")

	s.call(fmt.Sprintf(memcached, 48)).Apply()
	expect(t, "megabytes after an edit", limit(), "48")

	s.a.Run("systemctl mask --now memcached")
	s.Plan().Says("memcached.service is disabled")
	s.Apply()
	s.a.Reboot()
	s.site.Until("memcached to be back", func() bool { return s.a.Holds("ss -Hltn sport = 11300 | grep .") })

	s.Destroy()
	s.a.Run("! systemctl is-active memcached; dpkg -s memcached; grep -x -e '-m 64' /etc/memcached.conf")
}

func TestServiceAdoptsARunningUnit(t *testing.T) {
	s := newServiceSite(t, tftest.Terraform)
	s.a.Run("echo '# ours' >/etc/nginx/conf.d/site.conf; systemctl start nginx")
	before := invocation(s.a, "nginx")
	const nginx = `
  name     = "nginx"
  replicas = { a = { host = "a", port = 80 } }
  packages = ["nginx"]
  unit     = "nginx"
  validate = "nginx -t"
  files    = { "/etc/nginx/conf.d/site.conf" = { content = %q } }
`
	s.call(fmt.Sprintf(nginx, "nonsense;\n")).TryApply().Fails(`unknown directive "nonsense"`)
	s.call(fmt.Sprintf(nginx, "# ours\n") + "ready = \"false\"\nstart_seconds = 1").TryApply().Fails("not ready")
	s.call(fmt.Sprintf(nginx, "# ours\n")).Apply()
	s.ExpectEmptyPlan()
	expect(t, "the process", invocation(s.a, "nginx"), before)
	expect(t, "at boot", s.a.Run("systemctl is-enabled nginx"), "enabled")

	s.call(fmt.Sprintf(nginx, "nonsense;\n")).TryApply().Fails(`unknown directive "nonsense"`)
	expect(t, "the process after a file that would have restarted it", invocation(s.a, "nginx"), before)
}
