def etcd_hosts():
    """The members that are up, or those of Patroni's configuration for a script that sees no port."""
    if not os.environ.get("USE_ETCD"):
        return json.loads(read("patroni.yml"))["etcd3"]["hosts"]
    columns = [os.environ["USE_ETCD_" + name].split("\n") for name in ("ADDRESS", "OWN_ADDRESS", "CLIENT_PORT")]
    return [host_port(own or address, port) for address, own, port in zip(*columns)]


def encode(text):
    return base64.b64encode(text.encode()).decode()


class Store:
    def __init__(self):
        self.hosts = []

    def call(self, method, request):
        self.hosts = self.hosts or sorted(etcd_hosts(), key=lambda host: not host.startswith(os.environ.get("PARAM_ADDRESS", "") + ":"))
        for _ in range(len(self.hosts)):
            try:
                status, text = https("POST", f"https://{self.hosts[0]}/v3/{method}", request, timeout=3)
                if status == 200:
                    return json.loads(text)
            except TROUBLE as error:
                text = error
            self.hosts.append(self.hosts.pop(0))
        raise Refusal(f"etcd does not answer: {text}")

    def under(self, prefix):
        found = self.call("kv/range", dict(key=encode(prefix + "/"), range_end=encode(prefix + "0"))).get("kvs", [])
        return {base64.b64decode(entry["key"]).decode()[len(prefix) + 1:]: base64.b64decode(entry.get("value", "")).decode() for entry in found}

    def put(self, key, value):
        return self.call("kv/put", dict(key=encode(key), value=encode(value)))["header"]["revision"]

    def update(self, key, change):
        """Has change edit the JSON object under a key, and tries again if another node has been faster."""
        while True:
            entry = self.call("kv/range", dict(key=encode(key))).get("kvs", [dict(value=encode("{}"), mod_revision=0)])[0]
            before, value = (json.loads(base64.b64decode(entry["value"])) for _ in range(2))
            change(value)
            if value == before or self.call("kv/txn", dict(
                    compare=[dict(key=encode(key), target="MOD", mod_revision=entry["mod_revision"])],
                    success=[dict(request_put=dict(key=encode(key), value=encode(json.dumps(value))))])).get("succeeded"):
                return value


store = Store()
NOTES = "/concerto/" + param("cluster")


def lasting_etcd_hosts():
    """The members that the configuration names. One that joins in this apply gets some time for that."""
    wanted, hosts = {f"{param('cluster')}-etcd.{name}" for name in json_param("etcd")}, []

    def complete():
        members = [member for member in store.call("cluster/member/list", {})["members"] if member.get("name") in wanted]
        # A founder that has never run, as on a drained host, has a name but no address.
        hosts[:] = sorted(url.removeprefix("https://") for member in members for url in member.get("clientURLs", []))
        return len(members) == len(wanted)

    with contextlib.suppress(Refusal):
        wait("", complete)
    return hosts or etcd_hosts()


def note(**facts):
    return store.update(NOTES + "/notes", lambda notes: notes.update(facts))


class Cluster:
    """What etcd holds at one moment. The notes are the module's own:

    scope     Patroni's name for the cluster. Each restore begins a new one.
    founder   the node that has restored it
    restores  the ids that have been restored
    major     PostgreSQL's version
    asked     the last value of `primary`, and `granted` the last one that has led
    """

    def __init__(self):
        own = store.under(NOTES)
        self.notes, self.announced = json.loads(own.get("notes", "{}")), own.get("announced")
        self.scope = self.notes.get("scope", param("cluster"))
        self.prefix = "/service/" + self.scope
        keys = store.under(self.prefix)
        self.system_id, self.leader = keys.get("initialize"), keys.get("leader")
        self.founded = bool(self.system_id)
        self.config = json.loads(keys.get("config", "{}"))
        sync = json.loads(keys.get("sync", "{}"))
        self.last_leader, self.synchronous = sync.get("leader"), [name for name in (sync.get("sync_standby") or "").split(",") if name]
        self.members = {key.split("/")[1]: json.loads(value) for key, value in keys.items() if key.startswith("members/")}
        self.standbys = [name for name in self.members if name != self.leader]
        self.copies = self.config.get("required_standbys", 0)

    def place(self, name):
        url = urllib.parse.urlsplit(self.members[name]["conn_url"])
        return url.hostname, url.port

    def session(self, name, **more):
        return Session(**more) if name == ME else Session(*self.place(name), password=superuser_password(), **more)

    def tell(self, name, command, body):
        status, text = https("POST", self.members[name]["api_url"].removesuffix("patroni") + command, body, timeout=3600)
        if status >= 300:
            raise Refusal(f"Patroni on {name} answers the {command} with: {text}")

    def configure(self, **values):
        store.update(self.prefix + "/config", lambda config: config.update(values))

    def in_step(self, wanted, enough, progress="replay_lsn"):
        """Those of the wanted standbys that catch up within seconds. It waits no longer than until enough says so."""
        with self.session(self.leader) as sql:
            mark, deadline = sql("SELECT pg_current_wal_flush_lsn()")[0], time.monotonic() + 8
            while True:
                found = sql(f"SELECT DISTINCT application_name FROM pg_stat_replication WHERE state = 'streaming' AND {progress} >= %s"
                            " AND application_name = ANY(%s)", mark, wanted)
                if enough(found) or time.monotonic() > deadline:
                    return found
                time.sleep(0.1)


def led_cluster():
    """Waits for a primary that takes writes."""
    def attempt():
        cluster = Cluster()
        if cluster.leader in cluster.members:
            with cluster.session(cluster.leader) as sql:
                return sql.writable() and cluster

    cluster = wait("The cluster has no primary that this node can reach.", attempt)
    if cluster.config.get("pause"):
        raise Refusal("Patroni is paused. End that with `patronictl resume` first.")
    return cluster


def ask_patroni(path, timeout=4):
    return https("GET", f"https://{host_port(param('address'), param('api_port'))}/{path}", timeout=timeout)


def own_status():
    return json.loads(ask_patroni("patroni")[1])
