"""Edge lists as people save them: read right, or refused with the line and the cause."""

import gzip
import io
import random

import networkx
import numpy as np
import pandas
import pytest
import torch

from gatlab import data
from support.edges import rows

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "source,target,weight\nAda,Zoë,1.5\nZoë,NA,2\n007,Ada,0.25\nMary Ann,Ada,-1234.5\n"
EDGES = [("Ada", "Zoë", 1.5), ("Zoë", "NA", 2), ("007", "Ada", 0.25), ("Mary Ann", "Ada", -1234.5)]
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "edges.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return data.read_edges(path, **options)

    return read


def each_line(template, text=CLEAN):
    lines = enumerate(text.splitlines())
    return "".join(template.format(*line.split(","), i=i) + "\n" for i, line in lines)


RESAVED = {
    "clean": CLEAN,
    "no header": BODY,
    "other header": "who,whom,hours\n" + BODY,
    "styled header": "From_Node ID,ToNodeId,Weight\n" + BODY,
    "commented header": "# Calls, 2024\n#" + each_line("{1},{0},{2}"),
    "header of two lines": 'source,target,"weight\n(kg)"\n' + BODY,
    "columns reordered": each_line("{2},{1},{0}"),
    "row numbers": each_line("{i},{0},{1},{2}", "who,whom,hours\n" + BODY).removeprefix("0"),
    "tabs": CLEAN.replace(",", "\t"),
    "comma and tab": BODY.replace(",", ",\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": each_line("  {0}   {1}\t{2} ").replace("Mary Ann", '"Mary Ann"'),
    "padded": each_line("{0} , {1} , {2}"),
    "quoted": each_line('"{0}","{1}","{2}"'),
    "quoted and padded": each_line('"{0}" , "{1}" , {2}'),
    "margins": each_line(",{0},{1},{2},,"),
    "margins without header": each_line(",{0},{1},{2},,", BODY),
    "decimal commas": EUROPEAN,
    "decimal commas without header": EUROPEAN.split("\n", 1)[1],
    "quoted decimal commas": each_line('{0},{1},"{2}"').replace(".", ","),
    "thousands": CLEAN.replace("-1234.5", '"-1,234.5"'),
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "typeset": EUROPEAN.replace("-1234", "\u22121\u202f234"),
    "sep line": "sep=;\n" + EUROPEAN,
    "titles": "Calls,,\nMarch\n,,\n" + CLEAN,
    "comments": "# one, two\n% three\n" + CLEAN.replace("007", "  # a,b,1\n// note\n007"),
    "blank rows": "\n\n" + CLEAN.replace("007", "\n,,\n  \n007") + "\n\x1a",
    "no last newline": CLEAN.rstrip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "invisible": CLEAN.replace("Zoë,NA", "Zoe\u0308\u200b,NA\xa0"),
    "gzip": gzip.compress(CLEAN.encode()),
    **{e: CLEAN.encode(e) for e in ("utf-8-sig", "utf-16", "utf-32")},
}


@pytest.mark.parametrize("kind", RESAVED)
def test_resaved_files_read_the_same(read, kind):
    dataset = read(RESAVED[kind])
    assert rows(dataset) == EDGES
    assert dataset.names == ["Ada", "Zoë", "NA", "007", "Mary Ann"]


@pytest.mark.parametrize(
    "text",
    [
        "10,200\n200,7\n",  # each line is also a number with a decimal comma
        "user,friend\n10,200\n200,7\n",
        "10 200\n200\t7\n",
        "10\t\t200\n200\t\t7\n",
        "# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n10\t200\n200\t7\n",
        "10 200 # the first\n200 7\n",
    ],
)
def test_sparse_numbers_are_numbered_by_value(read, text):
    dataset = read(text)
    assert dataset.names == ["7", "10", "200"]
    assert dataset.graph.to_edge_index().tolist() == [[1, 2], [2, 0]]
    assert dataset.edge_features is None


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("7,007\n007,7\n", {}, [("7", "007"), ("007", "7")]),
        (f"{2**64},{2**64 + 1}\n", {}, [(f"{2**64}", f"{2**64 + 1}")]),
        ("1 2 0,5\n2 3 1,5\n", {}, [("1", "2", 0.5), ("2", "3", 1.5)]),
        ("1 2\t0.5\n2 3\t1\n", {}, [("1", "2", 0.5), ("2", "3", 1)]),
        ("Doe, J;Roe, R\nRoe, R;Poe, E\n", {}, [("Doe, J", "Roe, R"), ("Roe, R", "Poe, E")]),
        ("A B\tC D\nC D\tE F\n", {}, [("A B", "C D"), ("C D", "E F")]),
        ("head,relation,tail\na,r,b\n", {"edge_features": []}, [("a", "b")]),
        ("a,b,TRUE\nb,c,false\n", {}, [("a", "b", 1), ("b", "c", 0)]),
        ("a,b\nc,d\n", {"header": False}, [("a", "b"), ("c", "d")]),
        ("a,b\nc,d\n", {"header": True}, [("c", "d")]),
        ("n,x,y\n1,a,b\n", {"source": "y", "target": "X"}, [("b", "a", 1)]),
        ("1,a,b,2\n", {"source": 1, "target": 2, "edge_features": -1}, [("a", "b", 2)]),
        ("a:b\nb:c\n", {"separator": ":"}, [("a", "b"), ("b", "c")]),
        ("a;b;1,250\n", {"decimal": ","}, [("a", "b", 1.25)]),
        ("a;b;1,250\n", {"decimal": "."}, [("a", "b", 1250)]),
        ("a,b,1.250\n", {}, [("a", "b", 1.25)]),
        ("a\tb\t1.250\n", {"decimal": "."}, [("a", "b", 1.25)]),
        ("a\tb\t1.250\nb\ta\t0.125\n", {}, [("a", "b", 1.25), ("b", "a", 0.125)]),
        ("a\tb\t1.250\nb\ta\t0,5\n", {}, [("a", "b", 1250), ("b", "a", 0.5)]),
        ("a\tb\t1.250\nb\ta\t1.234.567\n", {}, [("a", "b", 1250), ("b", "a", 1234567)]),
        ("a\tb\t1.200E+03\n", {}, [("a", "b", 1200)]),
        ("a,b,3,1.250\n", {}, [("a", "b", 3, 1.25)]),
        ("a,b,1\nb,c,\nc,a,NA\n", {"missing": 9}, [("a", "b", 1), ("b", "c", 9), ("c", "a", 9)]),
        ("a,b\n#b,a\n", {"comment": ""}, [("a", "b"), ("#b", "a")]),
        ("1,2 # note\n#2,1\n", {"comment": "#"}, [("1", "2")]),
        ("1 2\nc note\n", {"comment": "c"}, [("1", "2")]),
        ("My edges\n1 2\n", {"skip_lines": 1}, [("1", "2")]),
        ("Иван,Яна,1\n".encode("cp1251"), {"encoding": "cp1251"}, [("Иван", "Яна", 1)]),
        ("a,Zoë,1\n".encode("utf-16-le"), {"encoding": "utf-16-le"}, [("a", "Zoë", 1)]),
        ("a,Zoë,1\n".encode("utf-16-be"), {"encoding": "utf-16-be"}, [("a", "Zoë", 1)]),
        ("% asym positive\n1 2 3\n2 3 1\n", {}, [("1", "2", 3), ("2", "3", 1)]),
        ("source,target\n", {}, []),
        ('a§"b§c"\n"b§c"§a\n', {"separator": "§"}, [("a", "b§c"), ("b§c", "a")]),
        ('1,5" disk\n# note\n5" disk,2\n', {}, [("1", '5" disk'), ('5" disk', "2")]),
        ('"1";"a|b"\n"2";"a|b"\n', {}, [("1", "a|b"), ("2", "a|b")]),
        ("PAR1,F2,1\n", {}, [("PAR1", "F2", 1)]),  # as a Parquet file starts
        ("0 1 {'weight': 4}\n", {}, [("0", "1", 4)]),
        ("from,to,source,target\n1,2,a,b\n", {}, [("a", "b", 1, 2)]),
        # By the look of their letters alone, these would not be taken for UTF-8.
        ("source,target\n€5,1\n", {}, [("€5", "1")]),
        ("1,Łódź\nŁódź,a\n", {}, [("1", "Łódź"), ("Łódź", "a")]),
        ("1,★\n★,½\n", {}, [("1", "★"), ("★", "½")]),
    ],
)
def test_layouts_and_options(read, text, options, expected):
    assert rows(read(text, **options)) == expected


UNCERTAIN = r"line 1: no header says which columns.*first rows are.*source= and target="
REFUSED = [
    ("person,friend\nada,bo\nbo,cy\n", r"line 1: 'person' and 'friend' could be.*header=True"),
    ("a,b,x\nb,c,1\nc,a,2\n", r"line 1: 'a' and 'b' could be"),
    ("0,1\n0,1\n0,2\n1,2\n", r"line 1: '0' and '1' could be.*header=True"),
    ("userId,movieId,rating\n1,2,3\n", r"first rows are \['userId', 'movieId', 'rating'\], \['1'"),
    ("Quelle;Ziel;Anteil\nA;B;12,5%\nB;C;9,5%\n", r"line 2: '12,5%' in 'Anteil' is not a number"),
    ("Survey 2024\n1 2\n2 3\n", r"line 1: 'Survey' and '2024' could be"),
    (CLEAN + CLEAN, r"line 6: .weight. in .weight. is not a number"),
    ("from,to\n" + "1,2\n" * 5 + "from,to\n", r"line 7: the header appears again"),
    ("Ends,Ends,Values\n" + CLEAN, r"line 2: .* seems to be the header.*skip_lines=1"),
    ("Calls,,\n" + BODY, r"line 1: expected 3 fields.*skip_lines=1"),
    ("7\n1,2\n2,3\n", r"line 1: expected 2 fields.*skip_lines=1"),
    ("source,target\n1,2,3\n2,3,4\n", r"line 1: expected 3 fields"),
    (CLEAN + "a,b\n", r"line 6: expected 3 fields separated by ','.* found 2"),
    (CLEAN + "a,b,1,5\n", r"line 6: expected 3 fields.* found 4"),
    ("a b\nb c\nMary Ann c\n", r"line 3: expected 2 fields separated by spaces.*quotes"),
    (CLEAN + "Total,,5\n", r"line 6: a node's name is empty"),
    (CLEAN + 'a,"b,1\nb,c,2\n', r"line 6: a quoted field does not end"),
    (CLEAN + 'a,"b,1\nb,c",2\n', r"line 6: .* stray quote"),
    (CLEAN + "a,b,\n", r"line 6: '' in 'weight' is a missing value.*missing=0"),
    (CLEAN + "a,b,nan\n", r"line 6: 'nan' in 'weight' is a missing value"),
    (CLEAN + "a,b,inf\n", r"line 6: 'inf' in 'weight' is not a number"),
    (CLEAN + "a,b,1_0\n", r"line 6: '1_0' in 'weight' is not a number"),
    (CLEAN + "a,b,1e39\n", r"line 6: .* too large for fp32"),
    ("from,to,share\na,b,5%\n", r"line 2: '5%' in 'share' is not a number"),
    (EUROPEAN + "a;b;0.5\n", r"line 6: '0.5' .* where the decimal mark is ','"),
    ("a;b;1\nb;c;1,250\n", r"line 2: '1,250' is 1250 with decimal='.' and 1.25 with"),
    ("a;b;1.250\n", r"line 1: '1.250' is 1.25 with decimal='.' and 1250 with"),
    ("a\tb\t1.200\n", r"line 1: '1.200' is 1.2 with decimal='.' and 1200 with"),
    ("a,b,3\nb,c,1.200\n", r"line 2: '1.200' is 1.2 with decimal='.' and 1200 with"),
    ("a b -3\nb c 1.200\n", r"line 2: '1.200' is 1.2 with decimal='.' and 1200 with"),
    ("a,b;c\nb,c;d\n", r"split in two ways. Pass separator=';' or separator=','"),
    ("a:b\nb:c\n", r"line 1: found one column.*separator="),
    ("from,to\n#python,ada\n", r"line 2: '#python,ada' could be a comment or a row"),
    ("#python,ada\nada,bo\nbo,ada\n", r"line 1: '#python,ada' could be a comment"),
    ("from,to\nada,bo # twice\n", r"line 2: 'bo # twice' may end in a comment"),
    ("1,2\n2.0,3\n", r"line 2: both '2.0' and '2' occur"),
    ("1,2\n2,1.23457E+11\n", r"line 2: .* a spreadsheet has rounded"),
    ("|from|to|\n|---|---|\n|a|b|\n", r"line 2: '---' is a ruled line"),
    ("id,user,item\n1,5,6\n", UNCERTAIN),
    ("0.5,1,2\n0.25,2,3\n", UNCERTAIN),
    ("1 -> 2\n2 -> 3\n", UNCERTAIN),
    ("a,knows,b\nb,likes,c\n", UNCERTAIN),
    ("11\tpart_of\t12\n12\tpart_of\t13\n", r"\['11', 'part_of', '12'\], \['12'.*source="),
    ("11 0 12\n12 1 13\n", UNCERTAIN),
    ("0 1 2 3 4\n1 2 3 4 0\n", UNCERTAIN),
    (",a,b\na,0,1\nb,1,0\n", r"adjacency matrix"),
    ("0 1 0 1\n1 0 1 0\n0 1 0 0\n1 0 0 0\n", r"adjacency matrix"),
    (",u1,u2,u3\ns1,1,0,1\ns2,0,1,0\n", r"adjacency matrix"),
    (",u1,u2,u3\n1,5,0,2\n2,0,3,0\n", r"adjacency matrix"),
    (",u1,u2\n1,1,0\n2,0,1\n", r"adjacency matrix"),
    ("0 1 0.5\n1 0 2\n0.5 2 0\n", r"adjacency matrix"),
    ("a b c\nb c a\n", r"adjacency list"),
    ("0 1 2 3\n1 2\n2 3\n3\n", r"adjacency list"),
    ('{"nodes": [1, 2]}', r"JSON"),
    (b"PK\x03\x04\x14\0", r"workbook.*Save it as CSV"),
    (gzip.compress(CLEAN.encode())[:-9], r"gzip data is damaged"),
    ("a,b\nb,東京、\n".encode("shift_jis"), r"unknown encoding.*encoding="),
    ("a,b\nb,東京、,Иван\n".encode("shift_jis"), r"unknown encoding.*encoding="),
    ("a,b\nb,Иван\n".encode("cp1251"), r"unknown encoding.*encoding='cp1251'"),
    ("a,b\nb,Νίκος\n".encode("cp1253"), r"unknown encoding.*encoding="),
    (CLEAN.encode("utf-16-le"), r"it has a NUL.*encoding="),
    (CLEAN + "a\0,b,1\n", r"line 6: it has a NUL"),
    ("", r"it has no rows"),
    ("#a,b\n", r"it has no rows. Pass comment=''"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=range(len(REFUSED)))
def test_what_is_broken_or_ambiguous_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message) as caught:
        read(content)
    assert str(caught.value).startswith("read_edges: ") and "edges.csv" in str(caught.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": "sorce", "target": 1}, "Did you mean 'source'"),
        ({"source": 0}, "must be given together"),
        ({"source": 0, "target": "source"}, "both column 0"),
        ({"edge_features": [3]}, "the columns are 0 to 2"),
        ({"edge_features": "weight", "header": False}, "there is no header"),
        ({"separator": "tab"}, "one character"),
        ({"decimal": ";"}, "decimal must be"),
        ({"encoding": "latin-99"}, "no encoding 'latin-99'"),
        ({"label": "team"}, "needs the path of a node table"),
    ],
)
def test_wrong_options(read, options, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN, **options)


def test_what_is_no_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="there is no file"):
        data.read_edges(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="folder"):
        data.read_edges(tmp_path)
    with pytest.raises(TypeError, match="expected the path"):
        data.read_edges(io.StringIO(CLEAN))


@pytest.mark.parametrize(
    ("content", "message", "expected"),
    [
        (CLEAN.encode("cp1252"), "Windows-1252, which gives 'Zoë'", EDGES),
        ("a,b\nb,Яна\n".encode("cp1251"), "gives 'ßíà'.*encoding", [("a", "b"), ("b", "ßíà")]),
        ("a,Zoë\n".encode() + b"a,Jos\xe9\n", "gives 'ZoÃ«'", [("a", "ZoÃ«"), ("a", "José")]),
        ("userId,movieId\n1,1\n", "'1' in 'userId' and.*bipartite=True", [("1", "1")]),
        ("from,to,kind,w\na,b,call,2\n", r"left out \['kind'\]", [("a", "b", 2)]),
        ("from,to\nAda,ADA\n", "'Ada' and 'ADA' are read as two nodes", [("Ada", "ADA")]),
        ("1,2\n2,NA\n", "'NA' is read as a node", [("1", "2"), ("2", "NA")]),
        ("from,to\n1,\uff11\n", "read as two nodes", [("1", "\uff11")]),
        ("from;to\n3000;3,000\n", "read as two nodes", [("3000", "3,000")]),
    ],
)
def test_guesses_are_announced_at_the_callers_line(read, content, message, expected):
    with pytest.warns(UserWarning, match=message) as caught:
        assert rows(read(content)) == expected
    assert [warning.filename for warning in caught] == [__file__]


def test_size_limit(read, tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**30 + 1)  # all NULs: reading any of it would give another error
    with pytest.raises(ValueError, match=r"limit of 1,073,741,824 bytes.*max_bytes="):
        data.read_edges(tmp_path / "huge.csv")
    with pytest.raises(ValueError, match="limit of 1,000 bytes"):
        read(gzip.compress(b"1,2\n" * 1000), max_bytes=1000)


def test_undirected_adds_only_the_missing_reverses(read):
    dataset = read("a,b,1\nb,c,2\nc,b,3\nc,c,4\n", undirected=True)
    assert rows(dataset) == [
        ("a", "b", 1),
        ("b", "c", 2),
        ("c", "b", 3),
        ("c", "c", 4),
        ("b", "a", 1),
    ]


def test_files_from_networkx_and_numpy(tmp_path):
    networkx.write_weighted_edgelist(networkx.les_miserables_graph(), tmp_path / "novel.txt.gz")
    novel = data.read_edges(tmp_path / "novel.txt.gz", undirected=True)
    assert novel.name == "novel" and sorted(rows(novel)) == sorted(rows(data.les_miserables()))

    edges = data.karate().graph.to_edge_index()
    np.savetxt(tmp_path / "club.txt", edges.T.numpy())
    assert torch.equal(data.read_edges(tmp_path / "club.txt").graph.to_edge_index(), edges)


@pytest.mark.slow
def test_a_long_file_keeps_its_rows_and_line_numbers(read):
    draw = random.Random(0)
    edges = [(f"n{draw.randrange(99)}", f"n{draw.randrange(99)}", i / 4) for i in range(1200)]
    forms = ["{},{},{},x\n", '"{}","{}",{},x\n', '{},{},{},"x\n# y"\n', "\n# z\n{},{},{},x,\n"]
    lines = [draw.choices(forms, [90, 4, 3, 3])[0].format(*edge) for edge in edges]
    text = "from,to,w,note\n" + "".join(lines)
    assert rows(read(text, edge_features="w")) == edges
    last = text.count("\n") + 1
    for wrong in ("a,b,oops,x\n", "a,b\n", "a,,1,x\n"):
        with pytest.raises(ValueError, match=f"line {last}:"):
            read(text + wrong, edge_features="w")


@pytest.mark.parametrize("when", ["2026-01-02", "2.1.2026", "1/2/26", "2026-01-02 09:30", "9:30"])
def test_a_column_of_dates_is_left_out(read, when):
    with pytest.warns(UserWarning, match="left out .'when'."):
        found = read(f"source,target,when,weight\na,b,{when},1\nb,c,{when},2\n")
    assert found.edge_features.tolist() == [[1], [2]]


@pytest.mark.parametrize("rows", ["Ada,Bo\nBo,Cy\n", "".join(f"{i},99\n" for i in range(10, 40))])
def test_the_numbered_header_of_pandas_is_not_taken_for_an_edge(read, rows):
    with pytest.raises(ValueError, match="'0' and '1' could be the names of columns"):
        read(f"0,1\n{rows}")
    for header in (True, False):
        assert read(f"0,1\n{rows}", header=header).graph.num_edges == rows.count("\n") + 1 - header
    read(f"0,1\n1,0\n{rows}".replace(",", " "))
    with pytest.raises(ValueError, match="'0' and '1' could be the names of columns"):
        read(f"0,1\n1,0\n{rows}")


@pytest.mark.parametrize("first_id", [0, 1])
@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("directed", [False, True])
def test_no_table_from_pandas_gains_an_edge(read, first_id, separator, directed):
    graphs = [networkx.gnp_random_graph(30, 0.2, seed, directed) for seed in range(8)]
    for graph in (*graphs, networkx.karate_club_graph(), *map(networkx.path_graph, (3, 30))):
        text = (pandas.DataFrame([*graph.edges]) + first_id).to_csv(sep=separator, index=False)
        with pytest.raises(ValueError, match=r"as pandas writes them.*header=False if"):
            read(text)
        assert read(text, header=True).graph.num_edges == graph.number_of_edges()


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_a_list_may_start_with_the_edge_from_0_to_1(read, separator):
    graphs = networkx.path_graph(2), networkx.path_graph(5), networkx.cycle_graph(3)
    for graph in (*graphs, networkx.karate_club_graph()):
        for listed in (graph, graph.to_directed()):
            text = "\n".join(networkx.generate_edgelist(listed, separator, data=False))
            is_certain = separator == " " or listed.is_directed()
            found = read(text, header=None if is_certain else False)
            assert rows(found) == [(str(a), str(b)) for a, b in listed.edges]


@pytest.mark.parametrize("first", [0, 1], ids=["0 and 1 are joined", "they are not"])
def test_the_numbered_header_of_pandas_adds_no_edge_to_an_undirected_graph(read, first):
    edges = [(0, 9)] + [(i, i + 1) for i in range(first, 15)]
    edges = sorted(edges + [(b, a) for a, b in edges])
    rows = "".join(f"{a},{b}\n" for a, b in edges)
    with pytest.raises(ValueError, match="'0' and '1' could be the names of columns"):
        read(f"0,1\n{rows}")
    assert read(f"0,1\n{rows}", header=True).graph.num_edges == len(edges)
    assert read(rows).graph.num_edges == len(edges)


@pytest.mark.slow
@pytest.mark.parametrize("length", [7, 8, 17, 70])
def test_late_long_cells_are_not_cut(read, length):
    a, b, number = "n" * (length - 1) + "a", "n" * (length - 1) + "b", "0" * length + "5"
    assert rows(read("1,2,3\n" * 1000 + f"{a},{b},{number}\n", source=0, target=1))[-1] == (a, b, 5)


@pytest.mark.slow
@pytest.mark.parametrize("row", ["1 2", "1 2 3 4", "1 2 3 4 5", '1 2 "3'])
def test_a_late_wrong_row_is_refused_though_its_column_is_not_read(read, row):
    with pytest.raises(ValueError, match=r"line 1001: (expected 3 fields|a quoted field)"):
        read("1 2 3\n" * 1000 + f"{row}\n1 2 3\n", edge_features=[])


@pytest.mark.slow
def test_late_empty_fields_are_no_fault(read):
    assert rows(read("1,2\n" * 1000 + "2,3,,,\n"))[-1] == ("2", "3")


@pytest.mark.slow
def test_a_late_number_shows_the_decimal_mark(read):
    text = "a\tb\t3\n" * 1000 + "a\tb\t1.200\n"
    with pytest.raises(ValueError, match=r"line 1001: '1\.200' is 1\.2 with"):
        read(text)
    assert rows(read(text + "a\tb\t0,5\n"))[1000] == ("a", "b", 1200)


def test_a_late_whole_number_puts_points_in_doubt(read):
    text = "a,b,1.200\n" * 1000
    assert rows(read(text))[0] == ("a", "b", pytest.approx(1.2))
    with pytest.raises(ValueError, match=r"line 1: '1\.200' is 1\.2 with"):
        read(text + "a,b,800\n")
    assert rows(read(text + "a,b,1.234.567\n"))[0] == ("a", "b", 1200)


def test_rows_that_look_like_comments(read):
    text = "source,target\nwages,GDP\n% change,GDP\n# of users,jobs\n"
    with pytest.warns(UserWarning, match="'% change,GDP', '# of users,jobs'.*line 3.*comment=''"):
        assert rows(read(text)) == [("wages", "GDP")]
    assert rows(read(text, comment=""))[1:] == [("% change", "GDP"), ("# of users", "jobs")]


def test_gephis_edge_table(read):
    text = "Source,Target,Type,Id,Label,timeset,Weight\na,b,Undirected,0,,,2\nb,c,Directed,1,,,3\n"
    assert rows(read(text)) == [("a", "b", 2), ("b", "c", 3), ("b", "a", 2)]
    assert rows(read(text, edge_features="Id"))[1] == ("b", "c", 1)
    with pytest.warns(UserWarning, match=r"left out \['Type'\]"):
        assert rows(read("from,to,Type\na,b,friend\nc,d,undirected\n"))[2:] == [("d", "c")]


@pytest.mark.parametrize("top", ["% sym unweighted\n% 2 3 3", "# Undirected graph: calls.txt"])
def test_a_declared_undirected_graph(read, top):
    assert rows(read(f"{top}\n1 2 \n2 3 \n")) == [("1", "2"), ("2", "3"), ("2", "1"), ("3", "2")]
    assert rows(read("% asym unweighted\n1 2\n")) == [("1", "2")]


def test_two_kinds_of_node(read):
    text = "% bip unweighted\n1 1\n1 2\n2 1\n"
    sides = read(text)
    assert sides.names == ["source 1", "source 2", "target 1", "target 2"]
    assert sides.graph.to_edge_index().tolist() == [[0, 0, 1], [2, 3, 2]]
    assert read(text, bipartite=False).names == ["1", "2"]
    rated = read("user,item\n10,9\n9,9\n", bipartite=True, undirected=True)
    assert rated.names == ["user 9", "user 10", "item 9"]
    assert rated.graph.to_edge_index().tolist() == [[1, 0, 2, 2], [2, 2, 1, 0]]
    assert read("user,item\nAda,tea\nBo,tea\n", header=True, bipartite=True).names == [
        "Ada",
        "Bo",
        "tea",
    ]


@pytest.mark.parametrize("cells", [["9606.ENSP01"], ["1000 Elms"], ["Dune", "1984", "Emma"]])
def test_text_that_starts_with_a_digit_is_left_out(read, cells):
    text = "#node1\tnode2\tid\tscore\n" + "".join(f"A\tB\t{cell}\t0.5\n" for cell in cells)
    with pytest.warns(UserWarning, match=r"left out \['id'\]"):
        assert rows(read(text)) == [("A", "B", 0.5)] * len(cells)


def test_triples_are_read_once_their_ends_are_chosen(read):
    text = "11\tpart_of\t12\n12\tpart_of\t13\n"
    assert rows(read(text, source=0, target=2, edge_features=[])) == [("11", "12"), ("12", "13")]


def test_two_stray_quotes_do_not_swallow_a_row(read):
    with pytest.raises(ValueError, match="line 2: a quoted field does not end"):
        read('from,to,note\na,b,"x\nb,c,"y\nc,a,z\n', edge_features=[])


def test_a_frame_without_names_saved_with_its_index(read):
    assert rows(read(",0,1\n0,0,1\n1,0,2\n2,1,2\n")) == [("0", "1"), ("0", "2"), ("1", "2")]


@pytest.mark.parametrize("header", ["drug,target,source", "employee,from,to"])
def test_a_header_that_passes_over_the_first_column_says_so(read, header):
    text = f"{header}\naspirin,COX1,ChEMBL\nibuprofen,COX2,DrugBank\n"
    with pytest.warns(UserWarning, match=f"If '{header.split(',')[0]}' holds nodes instead"):
        assert "aspirin" not in read(text, edge_features=[]).names
    assert "aspirin" in read(text, edge_features=[], source=0, target=1, header=True).names
