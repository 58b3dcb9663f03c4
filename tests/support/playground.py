"""Uses the playground as a person does, by positions on the screen, and reads what it shows."""

import contextlib
import io
import re

import pytest
import torch

import gatlab
from support.explorers import centre

OPERATIONS = {"gat": gatlab.mha_gat, "gat_v2": gatlab.mha_gat_v2}
TITLES = {"gat": "GAT", "gat_v2": "GATv2", "dot_product": "Dot product"}
NAMES = ["Ada", "Ben", "Cy", "Dee", "Eli"]
EDGES = [[2, 0], [0, 1], [3, 0], [0, 3], [1, 0], [2, 3], [4, 1], [0, 4]]


def numbers(text):
    """The numbers in a text, which may have the page's minus signs and thousands' commas."""
    text = re.sub(r"(?<=\d),(?=\d{3})", "", text.replace("\N{MINUS SIGN}", "-"))
    return [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?(?:e-?\d+)?", text)]


def run_python(code):
    """Returns the code's variables, and the lines that it prints."""
    variables = {}
    with contextlib.redirect_stdout(io.StringIO()) as printed, torch.random.fork_rng():
        exec(code, variables)
    return variables, printed.getvalue().splitlines()


def reference(score, edges, x, weights):
    """One head's output and attention in fp64."""
    edge_index = torch.tensor(edges, dtype=torch.int64).view(-1, 2).T
    graph = gatlab.CscGraph.from_edge_index(edge_index, len(x))
    x, w = (torch.as_tensor(values).double() for values in (x, weights))
    options = {"return_attention_weights": True, "backend": "reference"}
    if score == "dot_product":
        return gatlab.mha_simple(graph, x, x * w, x, **options)
    return OPERATIONS[score](graph, x, w, **options)


class Visitor:
    """With `touch`, taps and drags are those of a finger. `within` is a frame of the page."""

    def __init__(self, page, touch=False, within=None):
        self.page, self.touch, self.frame = page, touch, within or page
        self.root = self.frame.locator(".playground").first
        self.root.locator("svg.picture").first.wait_for()

    def find(self, selector):
        return self.root.locator(selector)

    def text(self, selector):
        return self.find(selector).text_content()

    def button(self, name):
        return self.find(f'button:text-is("{name}"), [aria-label="{name}"]')

    def paste(self, text):
        """One input event, as from the clipboard. `fill` sends two for each line."""
        box = self.find("textarea")
        box.click()  # which waits until the box is visible and enabled
        assert box.is_editable()
        box.evaluate("(box, text) => { box.value = text }", text)
        box.dispatch_event("input")

    def press(self, *names):
        for name in names:
            self.button(name).tap() if self.touch else self.button(name).click()

    def tap(self, position):
        (self.page.touchscreen.tap if self.touch else self.page.mouse.click)(*position)

    def drag(self, start, end):
        if not self.touch:
            self.page.mouse.move(*start)
            self.page.mouse.down()
            self.page.mouse.move(*end, steps=3)
            return self.page.mouse.up()
        screen = self.page.context.new_cdp_session(self.page)
        for kind, share in [("touchStart", 0), *(("touchMove", i / 4) for i in range(1, 5))]:
            x, y = (a + share * (b - a) for a, b in zip(start, end, strict=True))
            screen.send(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]}
            )
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        screen.detach()

    def _circle(self, picture, name):
        self.find(picture).scroll_into_view_if_needed()
        title = self.frame.locator("> title").get_by_text(name, exact=True)
        return centre(self.find(f"{picture} g").filter(has=title).locator("circle").last)

    def node(self, name):
        return self._circle("svg:is(.graph, .training)", name)

    def dot(self, name):
        return self._circle("svg.plane", name)

    def tip(self, vector):
        self.find("svg.plane").scroll_into_view_if_needed()
        return centre(self.find(f".vector.{vector} circle"))

    def spot(self, a, b):
        """Where two features are on the screen, by the axes and their tick at 1."""
        x, y = centre(self.find("svg.plane"))
        unit = centre(self.find(".plane .axes text").get_by_text("1", exact=True).first)[0] - x
        return x + a * unit, y - b * unit

    def slide_to_the_end(self, name):
        slider = self.root.get_by_role("slider", name=name)
        slider.scroll_into_view_if_needed()
        box = slider.bounding_box()
        self.tap((box["x"] + box["width"] - 2, box["y"] + box["height"] / 2))

    def rows(self, table):
        """Each row's heading and numbers."""
        cells = self.find(f"{table} tbody tr").evaluate_all(
            "rows => rows.map(row => [...row.cells].map(cell => cell.title || cell.textContent))"
        )
        return [(name, numbers(" ".join(rest))) for name, *rest in cells]

    def python(self):
        """The code stays open, and follows later changes."""
        if not self.find(".python").count():
            self.press("Copy as Python")
        return self.text(".python pre")

    def has_reached_the_goal(self):
        return self.find(".guide.done").count() == 1

    def check_attention(self):
        """Compares the table, the output and the CSC arrays with the copied Python on `reference`.

        Returns that code's variables, for the caller to see that they have the edits.
        """
        code = self.python()
        exact = code.replace(".float()", ".double()")
        got, _ = run_python(exact.replace("_weights=True", '_weights=True, backend="reference"'))
        src, dst = got["edge_index"]
        node, head, graph = got["i"], got["head"], got["graph"]
        alpha, rows = got["alpha"][head, dst == node], self.rows(".weights")
        sources = src[dst == node]
        if len(rows) > 6:  # a long table starts with the largest weight
            alpha, order = alpha.sort(descending=True, stable=True)
            sources = sources[order]
        assert [name for name, _ in rows] == [got["names"][j] for j in sources]
        assert [weight for _, (_, weight) in rows] == pytest.approx(alpha.tolist(), abs=6e-4)
        logits = torch.tensor([logit for _, (logit, _) in rows], dtype=torch.float64)
        torch.testing.assert_close(logits.softmax(0), alpha, atol=5e-3, rtol=0)
        output = got["y"][node].view(-1, 2)[head].tolist()
        assert numbers(self.text(".result")) == pytest.approx(output, abs=6e-3)
        if graph.num_edges <= 10:  # longer arrays are shown in part
            for name in ("offsets", "indices"):
                cells = self.root.get_by_role("group", name=name).locator(".cells span")
                assert list(map(int, cells.all_text_contents())) == getattr(graph, name).tolist()
        return got

    def check_training(self):
        """Compares both models' loss and tally with the copied Python's, on `reference`."""
        code = re.sub(r"(return gatlab\..*)\)", r'\1, backend="reference")', self.python())
        _, lines = run_python(code)
        rows = self.rows(".scores")
        for line, (_, (loss, tally, _)) in zip(lines, rows, strict=True):
            assert numbers(line) == [pytest.approx(loss, abs=1.1e-3), tally]
        return [values for _, values in rows]

    def check_sum(self):
        """Compares the gradient and the exact sum with the copied Python's, on `emulated`."""
        _, [line] = run_python(self.python())
        shown = [numbers(text)[0] for text in self.find(".figures dd").all_text_contents()]
        assert shown[:2] == pytest.approx(numbers(line), abs=6e-3)
        return shown[0]
