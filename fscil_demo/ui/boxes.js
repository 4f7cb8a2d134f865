// The browser's half of boxes.py: dragging a box on a photo, and drawing the webcam's boxes.
Object.assign(window.fscil, (() => {
  const SMALLEST = 0.04, DRAG_PIXELS = 4, KEY_STEP = 0.02, KEY_REST_MS = 350;
  const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

  function place(box, [left, top, right, bottom]) {
    const shares = { left, top, width: right - left, height: bottom - top };
    for (const [name, share] of Object.entries(shares)) box.style[name] = `${100 * share}%`;
  }

  function sidesOf(box) {
    const [left, top, width, height] = ["left", "top", "width", "height"].map((name) => parseFloat(box.style[name]) / 100);
    return [left, top, Math.min(1, left + width), Math.min(1, top + height)];
  }

  // Shifts the sides with these numbers. The box stays on the photo, and never turns inside out.
  function shifted(sides, moving, by) {
    const all = moving.length === 4;
    return sides.map((side, n) => {
      if (!moving.includes(n)) return side;
      const axis = n % 2, [low, high] = [sides[axis], sides[axis + 2]];
      if (all) return side + clamp(by[axis], -low, 1 - high);
      return clamp(side + by[axis], n < 2 ? 0 : Math.min(1, low + SMALLEST), n < 2 ? Math.max(0, high - SMALLEST) : 1);
    });
  }

  function editBoxes(element, send) {
    const commit = (photo, sides) => send({ arg: photo.dataset.edit, box: sides.map((side) => clamp(side, 0, 1)) });
    element.addEventListener("pointerdown", (down) => {
      const photo = down.target.closest("[data-edit]");
      if (!photo || down.button || !down.isPrimary || down.target.closest("button")) return;
      const frame = photo.getBoundingClientRect(), corner = down.target.dataset.sides;
      const at = (event) => [(event.clientX - frame.left) / frame.width, (event.clientY - frame.top) / frame.height];
      const start = at(down), held = corner || down.target.matches(".movable:not(.whole)");
      let box = photo.querySelector(".movable"), sides = null;
      const before = box && sidesOf(box), over = new AbortController(), made = !box;
      const listen = (name, handler) => document.addEventListener(name, handler, { signal: over.signal });
      const end = (keep) => {
        over.abort();
        if (made) box?.remove();
        if (keep && sides && Math.min(sides[2] - sides[0], sides[3] - sides[1]) > SMALLEST / 2) commit(photo, sides);
        else if (before) place(box, before);
      };
      listen("pointermove", (move) => {
        if (!sides && Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) < DRAG_PIXELS) return;
        const now = at(move).map((share) => clamp(share, 0, 1));
        if (held) sides = shifted(before, corner?.split(" ").map(Number) ?? [0, 1, 2, 3], now.map((v, n) => v - start[n]));
        else sides = [Math.min, Math.max].flatMap((pick) => now.map((share, n) => pick(share, start[n])));
        box ??= photo.appendChild(Object.assign(document.createElement("span"), { className: "box chosen" }));
        place(box, sides);
      });
      listen("pointerup", () => end(true));
      listen("pointercancel", () => end(false));
    });
    element.addEventListener("keydown", (event) => {
      const by = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
      const box = event.target;
      if (!by || !box.matches(".movable")) return;
      event.preventDefault();
      const sides = shifted(sidesOf(box), event.shiftKey ? [2, 3] : [0, 1, 2, 3], by.map((sign) => sign * KEY_STEP));
      place(box, sides);
      const photo = box.parentElement, mine = (box.presses = (box.presses ?? 0) + 1);
      send(new Promise((done) => setTimeout(done, KEY_REST_MS)).then(
        () => box.presses === mine && { arg: photo.dataset.edit, box: sides }));
    });
  }

  // A box keeps its element from frame to frame, so that it glides.
  function drawLive(source) {
    const view = document.querySelector("#live .on .boxed");
    if (!view) return;
    const old = [...view.querySelectorAll(".box")];
    for (const { label, box: sides } of JSON.parse(source.querySelector("[data-boxes]")?.dataset.boxes ?? "[]")) {
      const distance = (box) => Math.hypot(...sidesOf(box).map((side, n) => side - sides[n]));
      let [box] = old.filter((each) => each.textContent === label).sort((a, b) => distance(a) - distance(b));
      if (box) old.splice(old.indexOf(box), 1);
      else (box = document.createElement("span")).append(Object.assign(document.createElement("b"), { textContent: label }));
      box.className = `box${sides[1] < 0.1 ? " high" : ""}${sides[0] > 0.55 ? " far" : ""}`;
      place(box, sides);
      if (!box.parentElement) view.append(box);
    }
    old.forEach((box) => box.remove());
  }

  return { editBoxes, drawLive };
})());
