"""What "Why?" shows."""

from fscil_demo.inputs.photos import load_scene
from fscil_demo.recognition import explain
from fscil_demo.recognition.finding.cut_outs import picture_of
from fscil_demo.recognition.prediction import Prediction
from fscil_demo.recognition.shots import Shot
from fscil_demo.ui import boxes, markup
from fscil_demo.ui.call import Call

_SIDE = 480


def reasons(call: Call, shot: Shot, answer: Prediction, only_mine: bool) -> str:
    """Return the reasons for the answer that is shown for a photo, or for one box of it."""
    state, scene, top, parts = call.workspace.state(), load_scene(shot.jpeg), answer.nearest, []
    recognizer = state.recognizer
    feature = recognizer.embed(picture_of(scene, answer.box))[0] if answer.box else shot.feature
    why = explain.explain(recognizer, feature, only_mine)
    if answer.label is None and why.answer.label == top:
        parts.append(markup.hint(f"The place looks like that of {top}, but {top} itself is not to be seen."))
    elif answer.label is None:
        parts.append(markup.hint(f"The nearest class is {top}, but the photo is too far from it."))
    if recognizer.finder and top in recognizer.finder.names:
        marks = [boxes.heat(recognizer.finder.heat(scene, top)), boxes.plain(answer.box)]
        picture = boxes.photo(shot.jpeg, "The matching parts, lit up", _SIDE, marks, "large")
        parts.append(f"<h4>The parts that match {markup.name(top)}</h4>{picture}")
    agrees = why.answer.label == answer.label and why.answer.nearest == top  # or else the patches alone decided
    if agrees and why.text_share is not None:
        shares = (("its pictures", 1 - why.text_share), ("its words", why.text_share))
        bars = "".join(f"<li><span>{what}</span>{markup.bar(share)}<b>{share:.0%}</b></li>" for what, share in shares)
        parts.append(f'<h4>What speaks for {markup.name(top)}</h4><ul class="scores shares taught">{bars}</ul>')
    if why.nearest:
        jpegs = call.workspace.history.photos([state.find(name).photos[place] for name, place, _ in why.nearest])
        captions = (
            f"<small>{markup.name(name)}<br>likeness {likeness:.2f}</small>" for name, _, likeness in why.nearest
        )
        photos = (f"<span>{markup.photo(jpeg)}{caption}</span>" for jpeg, caption in zip(jpegs, captions, strict=False))
        parts.append("<h4>The nearest photos that you taught</h4>" + markup.row(photos, "captioned"))
    if agrees and why.before:
        change = f"Before {top} was taught: {markup.said(why.before)}. Now: {markup.said(answer)}."
        parts.append(f"<p>{markup.text(change)}</p>")
    return "".join(parts) or markup.hint("This method's score has no parts to show.")
