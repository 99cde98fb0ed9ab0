"""pghaul drill of pg_basebackup's and pgBackRest's backups, beside their live source."""

import ctypes
import gzip
import hashlib
import json
import os
import shutil
import signal
import tarfile
import tempfile
from pathlib import Path

import psycopg2
import pytest

import harness
from harness import PGHAUL, run


class Source(harness.Cluster):
    """A cluster that archives its WAL, with 1,000 orders, and 500 rows in a tablespace."""

    def __init__(self, user="postgres", archive="cp %p {archive}/%f", **settings):
        self.user = user
        super().__init__(initdb=("--wal-segsize=1", "--data-checksums"), **settings)
        self.archive, self.space = self.folder("archive"), self.folder("space")
        self.scratch = Path(tempfile.mkdtemp(prefix="drill-"))
        self.scratch.chmod(0o755)
        self.configure(archive_mode="on", shared_buffers="16MB",
                       archive_command=archive.format(**vars(self)))

    def folder(self, name):
        path = self.directory / name
        self.as_owner("mkdir", path).check()
        return path

    def as_owner(self, *args):
        return run(*args, cwd=self.directory, **self._owner)

    def configure(self, file="postgresql.conf", **settings):
        with open(self.data / file, "a") as conf:
            conf.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def __enter__(self):
        super().__enter__()
        self.sql(f"CREATE TABLESPACE space LOCATION '{self.space}'")
        self.sql("CREATE DATABASE shop")
        self.shop = self.connect("shop").cursor()
        self.shop.execute("""CREATE TABLE orders (id serial PRIMARY KEY, note text);
            CREATE TABLE far TABLESPACE space AS SELECT generate_series(1, 500) AS n""")
        self.add(1000, waits=False)
        return self

    def __exit__(self, *_):
        left = list(self.scratch.iterdir())
        for pid_file in self.scratch.glob("*/server/data/postmaster.pid"):
            os.kill(int(pid_file.read_text().split()[0]), signal.SIGQUIT)
            harness.wait_until(lambda: not pid_file.exists(), "the server to stop")
        shutil.rmtree(self.scratch)
        self.remove()
        assert self.keeps or not left

    keeps = False

    def value(self, query):
        self.shop.execute(query)
        return self.shop.fetchone()[0]

    def add(self, count, waits=True):
        """Returns the name of the archived segment that has the rows."""
        self.shop.execute("INSERT INTO orders (note) SELECT 'order ' || g"
                          " FROM generate_series(1, %s) g", (count,))
        name = self.value("SELECT pg_walfile_name(pg_switch_wal() - 1)")
        harness.wait_until(lambda: not waits or self.value(
            "SELECT coalesce(last_archived_wal, '') FROM pg_stat_archiver") == name)
        return name

    def backup(self, name, *flags):
        path = self.directory / name
        mapping = () if "-Ft" in flags else ("-T", f"{self.space}={path}-space")
        run(self.programs / "pg_basebackup", "-h", self.host, "-U", self.user, "-D", path,
            "--checkpoint=fast", "--no-sync", *mapping, *flags).check()
        return path

    def command(self, *args):
        return (PGHAUL, "drill", *args, "--scratch-dir", self.scratch, "--pg-bindir", self.programs,
                "--server-set", "fsync=off")

    def drill(self, *args, **options):
        report = self.directory / "report.json"
        result = run(*self.command(*args), "--report", report, **options)
        result.report = json.loads(report.read_text()) if result.code != 2 else None
        return result

    def recover(self, *args):
        return self.drill(*args, "--wal-archive", self.archive)


@pytest.fixture
def source():
    with Source() as cluster:
        yield cluster


def counts(result):
    return {table["name"]: table["rows"] for table in result.report["tables"]}


def orders(result):
    return counts(result.check())["shop.public.orders"]


def failures(result):
    return {check["kind"]: check["detail"] for check in result.check(1).report["checks"]
            if check["status"] == "failed"}


def fingerprint(*folders):
    return {path: (path.stat().st_mtime_ns,
                   path.is_file() and hashlib.md5(path.read_bytes()).digest())
            for folder in folders for path in [folder, *folder.rglob("*")]}


def has_landlock():
    """Asks landlock_create_ruleset() for its version."""
    return ctypes.CDLL(None).syscall(444, None, 0, 1) > 0


def copy_command(backup):
    return (f'cp -a {backup}/. "$PGDATA"; cd "$PGDATA"; cp -a {backup}-space ../t;'
            ' ln -sfn "$PGDATA/../t" pg_tblspc/*')


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


def test_every_format_replays_to_the_end_of_the_archive(source):
    backups = [source.backup(f"b{number}", *flags) for number, flags in enumerate([
        ("--waldir", source.directory / "elsewhere"), ("-Ft", "--manifest-checksums=SHA256"),
        ("-Ft", "-z", "-Xfetch"), ("-Ft", "--compress=server-zstd", "-Xnone"),
        ("-Ft", "--compress=lz4")])]
    source.add(200)
    segment = source.archive / source.add(30)
    segment.with_suffix(".gz").write_bytes(gzip.compress(segment.read_bytes()))
    segment.unlink()
    for backup in (*backups[:-1], backups[-1] / "base.tar.lz4"):
        result = source.recover(backup, "--rpo", "1h", "--rto", "1h").check()
        assert counts(result) == {"shop.public.far": 500, "shop.public.orders": 1230}
        assert {check["kind"]: check["status"] for check in result.report["checks"]} == \
            dict.fromkeys(["manifest", "restore", "wal", "rpo", "rto", "rows"], "passed")
    found = result.report["physical"]
    phases = {phase["name"]: phase["seconds"] for phase in result.report["phases"]}
    assert found["fetch_bytes"] > 20e6 and found["replay_bytes"] > 1e6 and found["last_transaction"]
    assert found["fetch_mb_per_second"] == pytest.approx(
        found["fetch_bytes"] / phases["fetch"] / 1e6, rel=0.01)
    assert result.report["recovery_seconds"] == pytest.approx(
        sum(phases.get(name, 0) for name in ("fetch", "startup", "replay", "promote")), abs=0.01)
    assert f"the critical phase is {found['critical_phase']}" in result.stderr
    assert orders(source.drill(backups[0])) == 1000


def test_a_target_time(source):
    before = source.value("SELECT (now() - interval '1 hour')::text")
    backup = source.backup("b", "-Ft")
    needed = source.add(1)
    target = source.value("SELECT now()::text")
    source.add(2)
    checks = source.directory / "checks.sql"
    checks.write_text("SELECT max(id) = 1001 FROM orders")
    page = source.directory / "page.html"
    result = source.recover(backup, "--target-time", target, "--check", checks, "--verify", "full",
                            "--report", page)
    assert orders(result) == 1001
    assert "passed   amcheck" in result.stderr and "WAL replayed" in page.read_text()
    for time, words in [(before, "before the backup"), ("2099-01-01 00:00+00", "the WAL ends at")]:
        assert words in failures(source.recover(backup, "--target-time", time))["restore"]
    (source.archive / needed).unlink()
    assert f"lacks the WAL segment {needed}" in \
        failures(source.recover(backup, "--target-time", target))["restore"]


def test_a_history_sees_rows_that_were_lost_before_the_backup(source):
    backup, history, after = source.backup("b"), source.directory / "h", source.directory / "a.sql"
    after.write_text("DELETE FROM far WHERE n = 1")
    flags = ("--history", history, "--database", "shop", "--after", after)
    assert counts(source.recover(backup, *flags).check())["shop.public.far"] == 499
    source.shop.execute("TRUNCATE orders")
    source.add(1)
    assert list(failures(source.recover(backup, *flags))) == ["shrink"]
    run(PGHAUL, "history", history).check(1)


def test_the_rpo_is_judged_by_the_last_transaction(source):
    backup = source.backup("b")
    source.add(1)
    source.value("SELECT pg_sleep(2.1)")
    assert "since the last replayed transaction" in \
        failures(source.recover(backup, "--rpo", "1s"))["rpo"]


def test_a_fault_in_the_archive_is_named(source):
    backup = source.backup("b")
    middle, last = (source.archive / source.add(100) for _ in range(2))
    for segment in (middle, last):
        whole = segment.read_bytes()
        flip(segment, whole.index(b"order 50"))
        assert f"{segment.name} is damaged" in failures(source.recover(backup))["wal"]
        segment.write_bytes(whole[:-8192])
        assert f"{segment.name}: the segment has" in failures(source.recover(backup))["restore"]
        segment.write_bytes(whole)
    last.rename(last.with_suffix(".partial"))
    assert orders(source.recover(backup)) == 1200
    flip(last.with_suffix(".partial"), whole.index(b"order 50"))
    assert "cut off or damaged" in source.recover(backup, "-q").check().stderr
    last.with_suffix(".partial").unlink()
    last.with_suffix(".gz.partial").write_bytes(gzip.compress(whole.rstrip(b"\0"))[:-8])
    assert orders(source.recover(backup)) == 1200
    middle.unlink()
    assert f"lacks the WAL segment {middle.name}" in failures(source.recover(backup))["wal"]
    assert "none of this backup's WAL" in \
        failures(source.drill(backup, "--wal-archive", source.folder("empty")))["wal"]


def test_a_later_timeline_is_followed_and_needs_its_history(source):
    backup = source.backup("b")
    source.add(1)
    source.stop()
    source.as_owner("touch", source.data / "recovery.signal").check()
    source.start(restore_command="false", hot_standby="off")
    source.shop = source.connect("shop").cursor()
    source.add(20)
    assert orders(source.recover(backup)) == 1021
    history = (source.archive / "00000002.history").rename(source.directory / "aside")
    fetch = copy_command(backup) + f"""; touch recovery.signal
        echo "restore_command = 'cp {source.archive}/%f %p'" >>postgresql.conf"""
    for result in (source.recover(backup), source.drill("--fetch", fetch)):
        assert "lacks 00000002.history" in failures(result)["wal"]
    history.rename(source.archive / "00000002.history")
    for segment in source.archive.glob("000000020*"):
        segment.unlink()
    assert "none of its WAL" in failures(source.recover(backup))["wal"]


def test_a_prepared_transaction_holds_no_check_up():
    with Source(max_prepared_transactions=1) as source:
        source.shop.execute("BEGIN; TRUNCATE orders; PREPARE TRANSACTION 'it''s'")
        backup = source.backup("b")
        assert orders(source.drill(backup)) == 1000
        assert "nowhere" in failures(source.drill(backup, "--database", "nowhere"))["rows"]


def test_a_fault_in_the_backup_is_named(source):
    name = source.value("SELECT pg_relation_filepath('orders')")
    plain, tar = source.backup("plain"), source.backup("tar", "-Ft")

    def fault(backup):
        return failures(source.drill(backup))["restore"]

    flip(plain / name, 8000)
    assert f'"{name}" does not have its manifest\'s checksum' in fault(plain)
    assert name in failures(source.drill("--fetch", copy_command(plain)))["restore"]
    (plain / "backup_manifest").rename(plain / "aside")
    assert "orders in database shop (invalid page" in failures(source.drill(plain))["rows"]
    (plain / "aside").rename(plain / "backup_manifest")
    (plain / name).unlink()
    assert f'lacks the file "{name}"' in fault(plain)
    flip(plain / "backup_manifest", 200)
    assert "backup_manifest is damaged" in fault(plain)
    assert "no backup_label" in fault(source.data)

    whole = (tar / "base.tar").read_bytes()
    flip(tar / "base.tar", whole.index(b"order 500"))
    assert name in fault(tar)
    (tar / "base.tar").write_bytes(whole[:len(whole) // 2])
    assert "cut off" in fault(tar)
    (tar / "base.tar").rename(tar / "base.tar.old")
    (tar / "base.tar").write_bytes(whole)
    assert "cut off" in fault(tar / "base.tar.old")
    next(tar.glob("[0-9]*.tar")).unlink()
    assert 'lacks the file "pg_tblspc/' in fault(tar)
    with tarfile.open(tar / "pg_wal.tar", "a") as packed:
        packed.addfile(tarfile.TarInfo("../../../../out"))
    assert "not within a data directory" in fault(tar)


def test_a_fetch_with_a_rewritten_label_is_checked_but_not_by_an_old_manifest(source):
    name = source.value("SELECT pg_relation_filepath('orders')")
    old, backup = source.backup("old"), source.backup("new")
    label = backup / "backup_label"
    label.write_text(label.read_text().replace("LABEL: pg_basebackup", "LABEL: a tool's"))
    flip(backup / name, 8000)
    result = source.drill("--fetch", copy_command(backup))
    assert name in failures(result)["restore"] and "backup_label differs" in result.stderr
    flip(backup / name, 8000)
    shutil.copy(old / "backup_manifest", backup)
    assert "another backup's" in source.drill("--fetch", copy_command(backup)).check().stderr


def test_one_tar_file_with_its_manifest_inside_and_another_superuser():
    with Source(user="admin") as source:
        source.shop.execute("DROP TABLE far")
        source.sql("DROP TABLESPACE space")
        path = source.directory / "backup.bin"
        run("sh", "-c", '"$0" -h "$1" -U admin -D - -Ft -Xfetch -c fast >"$2"',
            source.programs / "pg_basebackup", source.host, path).check()
        assert orders(source.drill(path)) == 1000
        flip(path, path.read_bytes().index(b"order 500"))
        assert "manifest's checksum" in failures(source.drill(path))["restore"]


def test_an_incremental_chain():
    if int(run(harness.bindir() / "postgres", "-V").stdout.split()[2][:2]) < 17:
        pytest.skip("incremental backups came with PostgreSQL 17")
    with Source(summarize_wal="on") as source:
        chain = [source.backup("full", "-Ft", "-z")]
        for name in ("first", "second"):
            source.add(100)
            source.shop.execute("INSERT INTO far VALUES (0)")
            chain.append(source.backup(name, "--incremental", chain[-1] / "backup_manifest"))
        source.add(5)
        assert counts(source.recover(*chain).check()) == \
            {"shop.public.far": 502, "shop.public.orders": 1205}
        assert "is an incremental backup" in failures(source.drill(chain[1]))["restore"]
        assert "pg_combinebackup" in failures(source.drill(chain[0], chain[2]))["restore"]


@pytest.mark.parametrize("how", ["backup", "fetch"])
def test_the_copy_never_acts_as_production(how):
    with Source(wal_level="logical", log_connections="on") as source:
        source.keeps = True
        outside = source.folder("outside")
        source.shop.execute("CREATE PUBLICATION everything FOR TABLE orders")
        source.shop.execute(f"""CREATE SUBSCRIPTION copy CONNECTION 'host={source.host}
            dbname=shop application_name=the_copy' PUBLICATION everything WITH (connect = false)""")
        source.restart(max_logical_replication_workers=0)
        source.shop = source.connect("shop").cursor()
        source.shop.execute("ALTER SUBSCRIPTION copy ENABLE")
        source.configure(
            "postgresql.auto.conf", listen_addresses="localhost", logging_collector="on",
            log_directory=outside, external_pid_file=outside / "pid", data_directory=source.data,
            recovery_end_command=f"touch {outside}/end", hba_file=outside / "none", ssl="on",
            archive_cleanup_command=f"rm {source.archive}/*", synchronous_standby_names="*",
            primary_conninfo=f"host={source.host} application_name=the_copy", work_mem="7MB",
            restore_command=f"touch {outside}/$$; cp {source.archive}/%f %p")
        backup = source.backup("b", "-Ft")
        run("sh", "-c", 'touch standby.signal; tar rf "$0" standby.signal', backup / "base.tar",
            cwd=source.directory).check()
        source.shop.execute("INSERT INTO far VALUES (0)")
        source.add(7)
        source.sql("CHECKPOINT")
        watched = (backup, source.archive, source.space, outside)
        before = fingerprint(*watched)

        oid = next(backup.glob("[0-9]*.tar")).stem
        fetch = (f'cd "$PGDATA"; tar --numeric-owner -xf {backup}/base.tar; mkdir ../t;'
                 f' tar xf {backup}/{oid}.tar -C ../t; ln -s "$PGDATA/../t" pg_tblspc/{oid}')
        result = source.recover(backup, "--keep") if how == "backup" else \
            source.drill("--fetch", fetch, "--keep")
        assert counts(result.check()) == {"shop.public.far": 501, "shop.public.orders": 1007}
        connection = psycopg2.connect(result.report["kept"])
        connection.autocommit = True
        copy = connection.cursor()
        for statement in ("INSERT INTO far VALUES (1)", "SELECT pg_switch_wal()", "CHECKPOINT"):
            copy.execute(statement)
        copy.execute("""SELECT current_setting('listen_addresses'), current_setting('work_mem'),
            ARRAY(SELECT DISTINCT backend_type FROM pg_stat_activity
                  WHERE backend_type ~ 'archiver|logical|receiver|autovacuum')""")
        assert copy.fetchone() == ("", "7MB", [])
        assert "the_copy" not in source.log()
        if how == "fetch" and not has_landlock():
            watched, before = watched[:-1], {k: v for k, v in before.items() if k != outside}
        assert fingerprint(*watched) == before


def test_a_tablespace_that_the_wal_creates_is_left_alone(source):
    backup, late = source.backup("b"), source.folder("late")
    source.sql(f"CREATE TABLESPACE late LOCATION '{late}'")
    source.shop.execute("CREATE TABLE t TABLESPACE late AS SELECT 1")
    source.add(1)
    source.sql("CHECKPOINT")
    before = fingerprint(late)
    # The copy belongs to the source's user, who could write there.
    for result in (source.recover(backup), source.recover("--fetch", copy_command(backup))):
        assert str(late) in failures(result)["restore"]
    assert fingerprint(late) == before


def test_what_a_fetch_command_may_not_leave(source):
    backup = source.backup("b")
    before = fingerprint(backup, Path(f"{backup}-space"))
    for command, words in [("echo $PGHOST >&2; exit 3", "exited with status 3"),
                           ("true", "left no data directory"),
                           (f'cp -a {backup}/. "$PGDATA"', "leads out of the scratch directory"),
                           (f'cp -al {backup}/. "$PGDATA"; rm "$PGDATA"/pg_tblspc/*', "hard link"),
                           (f'rmdir "$PGDATA"; ln -s {backup} "$PGDATA"', "leads out")]:
        result = source.drill("--fetch", command, env={"PGHOST": "from-the-user"})
        assert words in failures(result)["restore"]
        assert ("from-the-user" in result.stderr) == ("PGHOST" in command)
    assert fingerprint(backup, Path(f"{backup}-space")) == before


def test_a_signal_ends_the_fetch_command_and_its_children(source):
    pid_file = source.directory / "pid"
    with harness.Process(*source.command("--fetch", f"sleep 600 & echo $! >{pid_file}; wait")) as p:
        harness.wait_until(lambda: pid_file.exists() and pid_file.read_text())
        p.signal(signal.SIGTERM)
        assert p.wait().code == 143
    status = Path(f"/proc/{pid_file.read_text().strip()}/stat")
    assert not status.exists() or status.read_text().split()[2] == "Z"


@pytest.mark.parametrize("flags", [
    ("--fetch", "true", "-d", "x"), ("--fetch", "true", "a.dump"),
    ("a.dump", "--wal-archive", "/"), ("--fetch", "true", "--target-time", "noon"),
    ("--fetch", "true", "--wal-archive", "/dev/null"), ("--fetch", "true", "--no-owner")])
def test_wrong_usage(flags):
    run(PGHAUL, "drill", *flags).check(2)


def test_pgbackrest():
    with Source(archive="pgbackrest --config={directory}/pgbackrest.conf --stanza=shop"
                        " archive-push %p") as source:
        home, history = source.directory, source.directory / "history"
        (home / "pgbackrest.conf").write_text(
            f"[global]\nrepo1-path={source.archive}\nlock-path={home}/lock\nlog-level-file=off\n"
            f"start-fast=y\ncompress-type=lz4\n[shop]\npg1-path={source.data}\n"
            f"pg1-socket-path={home}\npg1-user=postgres\n")
        tool = ("pgbackrest", f"--config={home}/pgbackrest.conf", "--stanza=shop")
        created = source.as_owner(*tool, "stanza-create")
        if "VersionNotSupportedError" in created.stderr + created.stdout:
            pytest.skip("this pgBackRest is older than the server")
        created.check()
        source.as_owner(*tool, "backup").check()
        middle = source.add(1)
        source.value("SELECT pg_sleep(1)")  # pgBackRest compares whole seconds
        target = source.value("SELECT now()::text")
        source.add(20)
        fetch = (" ".join(tool) + ' --pg1-path="$PGDATA" --tablespace-map-all="$PGDATA-spaces"'
                 " restore")
        before = fingerprint(source.archive)
        result = source.drill("--fetch", fetch, "--rpo", "5m", "--history", history).check()
        assert counts(result) == {"shop.public.far": 500, "shop.public.orders": 1021}
        assert "pgbackrest" not in history.read_text()
        assert orders(source.drill("--fetch", f"{fetch} --type=time --target='{target}'")) == 1001
        assert orders(source.drill("--fetch", f"{fetch} --type=standby", "--target-time", target)) \
            == 1001
        assert fingerprint(source.archive) == before
        next(source.archive.rglob(f"{middle}-*")).unlink()
        assert f"lacks the WAL segment {middle}" in failures(source.drill("--fetch", fetch))["wal"]
