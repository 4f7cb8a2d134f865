"""The walkthrough tab: seven steps for an audience, each computed as it is shown."""

from collections.abc import Iterator

import gradio as gr

from fscil_demo import limits
from fscil_demo.evaluation import forgetting
from fscil_demo.evaluation.walkthrough import Tour
from fscil_demo.inputs.names import count, listed
from fscil_demo.recognition import explain
from fscil_demo.ui import boxes, markup, widgets
from fscil_demo.ui.call import Call
from fscil_demo.ui.screen import Screen, Updates

STEPS = ("What it knows", "Something new", "A few photos", "The words", "The graph", "Nothing forgotten", "In a scene")
_LARGE, _SCENE = 256, 900


class WalkthroughTab:
    """It runs on a recognizer of its own."""

    def __init__(self, screen: Screen) -> None:
        self._screen, services = screen, screen.services
        self._steps = widgets.panel("tour-steps", "step", "reset")
        with gr.Row():
            with gr.Column(scale=1, min_width=300, elem_classes="card"):
                self.slide = widgets.panel("slide")
            with gr.Column(scale=1, min_width=300, elem_classes="card"):
                self._map = gr.Plot(show_label=False, container=False, elem_id="tour-map")
        self.status = widgets.panel("tour-status")
        with gr.Accordion("Run it on another thing, or on your own photos", open=False):
            examples = widgets.panel("tour-examples", "pick", value=markup.examples("An example:", services.examples))
            name = gr.Textbox(label="Name of your thing", placeholder="my mug", max_lines=1)
            prompt = "Then drop <b>about four photos</b> of it. The last is kept back to try."
            drop = widgets.drop_zone("tour-photos", prompt, services.upload_limits)
        self.outputs = [self._steps, self.slide, self._map, self.status]
        screen.on([widgets.action(self._steps, "step")], self._go, [], self.outputs, self.status)
        screen.on([widgets.action(self._steps, "reset")], self._reset, [], self.outputs, self.status)
        screen.on([widgets.action(examples, "pick")], self._pick, [], self.outputs, self.status)
        screen.on_files(drop, "upload", self._own_photos, [name], self.outputs, self.status)

    def open(self, call: Call) -> Updates:
        """Return the step that the tab was on."""
        return self._show(call, call.tab.tour_step)

    def _go(self, call: Call) -> Iterator[Updates]:
        yield {self.status: markup.hint("Computing…")}
        yield self._show(call, min(call.number, len(STEPS) - 1))

    def _reset(self, call: Call) -> Updates:
        if tour := call.tab.tour:
            call.tab.tour = Tour.of(tour.method, tour.name, tour.description, [*tour.shots, tour.query])
        return self._show(call, 0)

    def _pick(self, call: Call) -> Updates:
        call.tab.tour = self._example_tour(call, call.number)
        return self._begin(call, call.tab.tour)

    def _own_photos(self, call: Call, name: str) -> Iterator[Updates]:
        shots, problems = yield from self._screen.read_photos(call, self.status, limits.PHOTOS_PER_CLASS)
        if problems and len(shots) < 2:
            yield {self.status: problems}
            return
        call.tab.tour = Tour.of(self._screen.services.method, name or "my thing", "", shots)
        begun = self._begin(call, call.tab.tour)
        yield begun | {self.status: begun[self.status] + problems}

    def _begin(self, call: Call, tour: Tour) -> Updates:
        return self._show(call, 0) | {self.status: markup.notice("success", f"It now runs on {tour.name}. Press Next.")}

    def _example_tour(self, call: Call, number: int) -> Tour:
        services, example = self._screen.services, self._screen.services.example(number)
        call.visit.reading(len(example.demonstration))
        return Tour.of(
            services.method, example.name, example.description, [*services.embedder.shots(example.demonstration)]
        )

    def _show(self, call: Call, step: int) -> Updates:
        tour = call.tab.tour = call.tab.tour or self._example_tour(call, 0)
        slide = (_knows, _fails, _photos, _words, _graph, _remembers, _finds)[step](tour)
        call.tab.tour_step, taught = step, step >= 4
        recognizer = tour.scene[0] if step == 6 else tour.enrollment[0] if taught else tour.before
        query = (tour.query.feature, tour.answer(recognizer).label) if step in (1, 2, 3, 5) else None
        prototype_map, photos = self._screen.services.prototype_map, [shot.jpeg for shot in tour.shots]
        drawn = prototype_map.draw(
            recognizer,
            recognizer.taught[0].name if taught else "",
            photos[-prototype_map.PHOTOS :],
            query,
        )
        dots = [
            markup.button(f"{n + 1} {title}", "step", n, "small strong" if n == step else "small")
            for n, title in enumerate(STEPS)
        ]
        moves = [markup.button("Back", "step", step - 1, "repeats")] * (step > 0)
        moves += [markup.button("Next", "step", step + 1, "strong repeats")] * (step + 1 < len(STEPS))
        moves += [markup.button("Start again", "reset")] * (step > 0)
        steps = markup.row([markup.row(dots), markup.row(moves)], "apart")
        return {self._steps: steps, self.slide: slide, self._map: drawn, self.status: ""}


def _slide(title: str, sentence: str, *parts: str) -> str:
    return f"<h2>{markup.text(title)}</h2><p>{markup.text(sentence)}</p>{''.join(parts)}"


def _knows(tour: Tour) -> str:
    classes, probes = tour.before.classes, len(tour.method.base.tensors["probes"])
    figures = [
        (str(len(classes)), "things it knows"),
        (f"{tour.before.base_accuracy():.1%}", f"right, on {probes} unseen photos"),
    ]
    some = markup.row(
        f'<span class="tag">{markup.name(name)}</span>' for name in classes[:: max(1, len(classes) // 12)]
    )
    sentence = "Each dot on the map is one of them: its prototype, the average of many photos."
    return _slide("It starts out knowing some things", sentence, markup.figures(figures), some)


def _fails(tour: Tour) -> str:
    answer = tour.answer(tour.before)
    title = f'It takes this for "{answer.label}"' if answer.label else "It does not know this"
    photo = markup.photo(tour.query.jpeg, "The photo to try", _LARGE, style="preview")
    return _slide(title, f"It has never been shown this {tour.name}.", photo, markup.answer(answer, {}))


def _photos(tour: Tour) -> str:
    photos = markup.row(markup.photo(shot.jpeg, shot.file, _LARGE, style="large") for shot in tour.shots[:6])
    words = f"<p><b>{markup.name(tour.name)}</b> {markup.text(tour.description)}</p>"
    title = f"We show it {count(len(tour.shots), 'other photo')}, and a name"
    return _slide(
        title, "That is all it gets (few-shot learning). It sees none of its old photos again.", photos, words
    )


def _words(tour: Tour) -> str:
    losses = [report.loss for report in tour.enrollment[1] if report.loss is not None]
    if not losses:
        return _slide("This model tunes no words", "Its method learns a class without prompt tuning.")
    sentence = (
        "A few made-up words around the name are adjusted until they fit these photos (prompt tuning). "
        "The loss is how badly they fit."
    )
    prompt = f'<p class="prompt"><i></i><i></i><i></i><i></i> {markup.name(tour.name)} <i></i><i></i><i></i><i></i></p>'
    return _slide("It tunes the words", sentence, prompt, markup.loss_curve(losses))


def _graph(tour: Tour) -> str:
    sentence = (
        "Classes with related words lend it their looks (graph transfer), as far as its words are trusted. "
        "On the map, the arrow runs from the plain mean of the photos to the prototype."
    )
    lenders = explain.lenders(tour.enrollment[0], tour.name)
    title = "It borrows from what it knows" if lenders else "The photos' mean is the prototype"
    return _slide(title, sentence if lenders else "", markup.graph(tour.name, lenders))


def _remembers(tour: Tour) -> str:
    after, (naive_before, naive_after, naive_right) = tour.enrollment[0], tour.naive
    right = tour.answer(after).label == after.find(tour.name).name
    rows = [
        ("This method", right, tour.before.base_accuracy(), after.base_accuracy()),
        ("Naive fine-tune", naive_right, naive_before, naive_after),
    ]
    cells = ((who, "yes" if knows else "no", f"{was:.1%} → <b>{now:.1%}</b>") for who, knows, was, now in rows)
    table = markup.table(("", "Knows the new thing", "Right on the old things"), cells)
    training = f"{forgetting.EPOCHS} Adam steps at {forgetting.LEARNING_RATE}"
    note = f"The naive fine-tune trains the last two layers on the same photos: {training}."
    kept = after.base_accuracy() >= tour.before.base_accuracy()
    title = ("Now it knows" if right else "It is still unsure") + (", and forgot nothing" if kept else "")
    answer = markup.said(tour.answer(after))
    photo = markup.photo(tour.query.jpeg, "The photo to try", _LARGE, style="large")
    shown = markup.row([photo, f'<h3 class="verdict">{markup.name(answer)}</h3>'])
    return _slide(title, "The same photo as before.", shown, table, markup.hint(note))


def _finds(tour: Tour) -> str:
    _, jpeg, found, names = tour.scene
    marks = [boxes.named(one.box, f"{one.label} ({one.confidence:.0%})") for one in found]
    seen = len({one.label for one in found} & {*names})
    title = "It finds them all in a scene" if seen == len(names) else f"It finds {seen} of {len(names)} in a scene"
    sentence = f"We taught it {listed(names)} from a few photos each, and never showed it this room."
    return _slide(title, sentence, boxes.photo(jpeg, "A drawn room with several things", _SCENE, marks, "large"))
