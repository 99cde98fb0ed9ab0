"""The HTML report, read as a browser would parse it."""

import html.parser
import re

import pytest

import harness

VOID = {"meta", "br"}
TAGS = VOID | set("""html head title style body main header section h1 h2 h3 p b i small code span
    div dl dt dd ul li table thead tbody tr th td details summary figure figcaption svg g rect line
    text polyline circle""".split())
ATTRIBUTES = set("""lang charset http-equiv content name id class scope role aria-label aria-hidden
    data-kind width height x y x1 x2 y1 y2 dy cx cy r points text-anchor viewbox
    preserveaspectratio""".split())

HOSTILE = "</title><script>alert(1)</script><img src=//x.invalid>'&lt;"


class Node:
    def __init__(self, tag, attributes=()):
        self.tag, self.attributes, self.children = tag, dict(attributes), []

    @property
    def text(self):
        return "".join(child if isinstance(child, str) else child.text for child in self.children)

    def all(self, tag, kind=None):
        found = []
        for child in self.children:
            if isinstance(child, Node):
                if child.tag == tag and kind in [None, *child.attributes.get("class", "").split()]:
                    found.append(child)
                found += child.all(tag, kind)
        return found

    def rows(self):
        return [[cell.text for cell in row.all("td")] for row in self.all("tr") if row.all("td")]

    def facts(self):
        return {name.text: value.text for name, value in zip(self.all("dt"), self.all("dd"))}

    def percent(self, name):
        return float(self.attributes[name].rstrip("%"))


class Page(html.parser.HTMLParser):
    """Fails unless the page is well formed, and has nothing that could run or make a request."""

    def __init__(self, path):
        super().__init__()
        self.root = Node(None)
        self.open = [self.root]
        self.parts = {}
        source = path.read_bytes().decode()
        assert source.startswith("<!DOCTYPE html>")
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202a-\u202e]", source)
        self.feed(source)
        self.close()
        assert self.open == [self.root]
        assert not re.search(r"url\(|@import", self.root.all("style")[0].text)
        assert next(iter(self.parts)) == "verdict"

    def handle_starttag(self, tag, attributes):
        node = Node(tag, attributes)
        assert tag in TAGS and set(node.attributes) <= ATTRIBUTES, (tag, attributes)
        if "id" in node.attributes:
            assert self.parts.setdefault(node.attributes["id"], node) is node
        self.open[-1].children.append(node)
        if tag not in VOID:
            self.open.append(node)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)

    @property
    def headline(self):
        return self.parts["verdict"].all("h1")[0].text

    @property
    def advice(self):
        [box] = self.parts["advice"].all("div")
        return box.attributes["data-kind"], box.text

    def tracks(self):
        """Each connection's spans, by their names. None may overlap another, or leave the chart."""
        found = {}
        for track in self.parts["timeline"].all("g", "track"):
            end = 0
            for rect in track.all("rect"):
                assert rect.percent("x") >= end - 0.002 and rect.percent("width") >= 0
                end = rect.percent("x") + rect.percent("width")
            assert end <= 100.002
            found[track.all("text")[0].text] = [rect.text.rsplit(": ", 1)[0]
                                                for rect in track.all("rect")]
        return found

    def path(self):
        """Each step of the critical path, and what it waited for."""
        rows = self.parts["timeline"].all("table")[-1].rows()
        return [(work.rsplit(" on ", 1)[0], reason) for _, _, work, reason in rows]

    def sent(self):
        return re.search(r"; (.*) in all", self.parts["rate"].all("figcaption")[0].text)[1]


def reported(db, command, *args):
    path = db.path("report.html")
    result = command(*args, "--report", path)
    return result, Page(path)


def numbers(count):
    return "".join(f"{n}\n" for n in range(count))


def copy(table, count):
    return f"COPY public.{table} (n) FROM stdin;\n{numbers(count)}\\.\n"


def megabytes(size):
    return f"{size / 1e6:.1f} MB"


@pytest.mark.threaded
def test_a_load_has_its_figures_and_a_track_for_each_connection(db):
    data = numbers(200_000)
    db.sql("CREATE TABLE t (n int PRIMARY KEY); CREATE INDEX t_down ON t (n DESC)")
    result, page = reported(db, db.load, "t", data, "--jobs", "3", "--defer-indexes", "--analyze")
    result.check()

    assert page.headline == "Load succeeded"
    assert list(page.parts) == ["verdict", "phases", "timeline", "rate", "tables", "versions",
                                "settings", "advice"]
    assert page.parts["tables"].rows() == [
        ["public.t", "200,000", megabytes(len(data)), "100%", "binary"]]
    assert page.sent() == megabytes(len(data))
    versions = page.parts["versions"].facts()
    assert versions["Server"] == db.value("SHOW server_version")
    assert versions["pghaul"] in db.pghaul("--version").stdout
    assert re.fullmatch(r"\d\d\.\d+", versions["libpq"])
    assert page.parts["settings"].facts()["jobs"] == "3"

    tracks = page.tracks()
    assert len(tracks) == 3 and all({"public.t", "commit"} <= set(t) for t in tracks.values())
    assert {"public.t_pkey", "public.t_down"} <= set(sum(tracks.values(), []))
    steps = [work for work, _ in page.path()]
    assert steps[:3] == ["setup", "public.t", "commit"] and steps[-1] == "public.t"
    if result.report["seconds"] < 1:
        assert page.advice[0] == "none" and "too short" in page.advice[1]


def test_names_and_errors_stay_text(db):
    name = HOSTILE[:45] + "\x1b\u202e"
    script = (f'CREATE TABLE public."{name}" (n int);\n' + copy(f'"{name}"', 3) +
              f"DO $$ BEGIN RAISE EXCEPTION USING message = $m${HOSTILE}$m$,"
              f" detail = $m$<!--\n$m$, hint = '\"><b>'; END $$;\n")
    source = db.file(script, "<b>\"dump\udcff.sql")
    result, page = reported(db, db.restore, source)
    result.check(1)

    shown = name.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")
    assert page.headline == "Restore failed, with part of it committed"
    assert page.root.all("title")[0].text.endswith(r'<b>"dump\xff.sql')
    assert page.parts["tables"].rows()[0][:2] == [f'public."{shown}"', "3"]
    assert any(shown in span for track in page.tracks().values() for span in track)
    assert HOSTILE in page.parts["verdict"].text
    for text in HOSTILE, r"Detail: <!--\n", 'Hint: "><b>':
        assert text in page.parts["errors"].text
    assert page.advice[0] == "none"


def test_a_run_that_never_connected_has_a_page(db):
    result, page = reported(db, db.load, "t", "1\n", "--dbname", "absent")
    result.check(1)
    assert page.headline == "Load failed" and '"absent"' in page.parts["verdict"].text
    assert "timeline" not in page.parts


@pytest.mark.threaded
def test_the_critical_path_goes_through_the_slow_index(db):
    """The decoy takes longer than all but the index, but nothing has to wait for it."""
    script = f"""
        CREATE FUNCTION public.nap(n int, seconds float8) RETURNS int IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN IF n = 0 THEN PERFORM pg_catalog.pg_sleep(seconds); END IF; RETURN n; END';
        CREATE TABLE public.slow (n int);
        CREATE TABLE public.other (n int);
        {copy("slow", 30_000)}{copy("other", 30_000)}
        CREATE INDEX decoy ON public.other (public.nap(n, 0.2));
        CREATE INDEX tardy ON public.slow (public.nap(n, 1.5));
        """
    result, page = reported(db, db.restore, script, "--jobs", "3", "--no-analyze")
    result.check()

    tracks = page.tracks()
    assert "INDEX public.decoy" in sum(tracks.values(), []) and "director" in tracks
    path = page.path()
    steps = [work for work, _ in path]
    assert "INDEX public.decoy" not in steps
    assert steps[0] == "setup" and steps[-1] == "flush"
    assert path[steps.index("INDEX public.tardy") + 1][1] == "INDEX public.tardy"
    assert len(page.parts["timeline"].all("g", "critical")[0].all("line", "link")) >= 2
    kind, text = page.advice
    assert kind == "index" and "INDEX public.tardy took" in text


@pytest.mark.threaded
def test_the_path_follows_a_dependency_and_not_the_work_that_ended_last(db):
    """The index waits for its table's slow rows, which are read from the dump long before."""
    db.sql("CREATE TABLE slow (n int CHECK (n > 0 OR pg_sleep(0.5) IS NOT NULL));"
           "CREATE TABLE other (n int)")
    script = copy("slow", 30_000) + copy("other", 30_000) + (
        "CREATE INDEX early ON public.other (n); CREATE INDEX late ON public.slow (n);")
    result, page = reported(db, db.restore, script, "--jobs", "2", "--no-analyze")
    result.check()
    assert dict(page.path())["INDEX public.late"] == "TABLE DATA public.slow"
    assert "INDEX public.early" not in dict(page.path())


def test_many_objects_are_merged_and_folded(db):
    script = "".join(f"CREATE TABLE public.t{i} (n int);\n" for i in range(40))
    script += "".join(copy(f"t{i}", 10 * i + 1) for i in range(40))
    script += "SELECT 1;\n" * 300 + "SELECT pg_sleep(0.2);\n" + "SELECT 1;\n" * 700
    result, page = reported(db, db.restore, script, "--jobs", "1", "--no-analyze")
    result.check()

    [spans] = page.tracks().values()
    assert len(spans) <= 256 and "SELECT pg_sleep" in spans
    hidden = re.findall(r" and (\d+) more", "\n".join(spans))
    assert len(spans) + sum(map(int, hidden)) >= 40 + 40 + 1001

    shown, folded = (table.rows() for table in page.parts["tables"].all("table"))
    assert [row[0] for row in shown + folded] == [f"public.t{i}" for i in reversed(range(40))]
    assert page.parts["tables"].all("details")[0].rows() == folded and len(shown) < len(folded)


@pytest.mark.threaded
def test_a_retry_keeps_both_attempts(db):
    data = numbers(300_000)
    db.sql("CREATE SEQUENCE tries; CREATE TABLE t (n int CHECK (CASE WHEN n <> 250000 THEN true"
           " WHEN nextval('tries') > 1 THEN true ELSE pg_terminate_backend(pg_backend_pid()) END))")
    result, page = reported(db, db.load, "t", data, "--jobs", "1", "--commit-size", "100000")
    assert result.check().report["retries"] == 1 and db.value("SELECT count(*) FROM t") == 300_000

    [spans] = page.tracks().values()
    assert spans == ["setup", "public.t", "setup", "public.t", "commit"]
    assert [work for work, _ in page.path()] == spans
    assert len(data) < float(page.sent().split()[0]) * 1e6 < len(data) + len(data) / 2


def test_a_drill_names_its_misses_first(db):
    db.sql("CREATE TABLE t AS SELECT generate_series(1, 100) n")
    checks = db.file("SELECT count(*) = 100 FROM public.t;\nSELECT '<b>' = 'a';\n", "checks.sql")
    result, page = reported(db, db.pghaul, "drill", db.dump("-Fc"), "-d", db.conninfo, "--rto",
                            "1ms", "--check", checks)
    result.check(1)

    verdict = page.parts["verdict"]
    assert page.headline == "Drill failed" and "over the RTO of 1.0 ms" in verdict.text
    assert harness.Cluster.SETTINGS["fsync"] == "off" and "Durability was off" in verdict.text
    rows = page.parts["checks"].rows()
    failed = [name for outcome, name, *_ in rows if outcome == "failed"]
    assert len(failed) == 2 and all(name in verdict.text for name in failed)
    assert any(row[0] == "passed" and "Seq Scan" in row[2] for row in rows)
    assert ["fsync", "off", "on", "the server"] in page.parts["settings"].rows()
