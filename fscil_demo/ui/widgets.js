// The browser's half of widgets.py: buttons inside HTML, drop zones, the webcam and downloads.
window.fscil = (() => {
  const UPLOADS_AT_ONCE = 4, SHOT_SIDE = 640, FRAME_SIDE = 480, BURST_SHOTS = 13, BURST_MS = 500, FRAME_MS = 60;
  const READING_MS = 700, ARMED_MS = 5000;
  const waiting = {}; // for each widget, those who wait for the server to finish with its event
  const sending = {}; // for each widget, the work that it has under way
  let pasteTarget = null;
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

  // Resolves when the handler has run, so that the next event is never sent on top of this one.
  const ask = (name, send) => new Promise((resolve) => { (waiting[name] ??= []).push(resolve); send(); });
  const answered = (name) => waiting[name]?.shift()?.();

  function enqueue(name, element, work) {
    const over = () => { element.querySelector(".status")?.replaceChildren(); };
    sending[name] = (sending[name] ?? Promise.resolve()).then(work).then(over, over);
  }

  // The second click of a double click, or a key that is held, would land on whatever the first one brought up.
  const once = (isRepeat) => (event) => {
    if (!isRepeat(event) || !event.target.closest?.("button:not(.repeats, [role=tab])")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener("click", once((event) => event.detail > 1), true);
  document.addEventListener("keydown", once((event) => event.repeat && event.key === "Enter"), true);

  function arm(button) {
    const label = button.textContent;
    button.classList.add("armed");
    button.textContent = button.dataset.sure;
    button.ariaDisabled = true; // two quick taps or key presses are no answer to the question
    setTimeout(() => { button.ariaDisabled = null; }, READING_MS);
    // By then Gradio may have reused the element for another button.
    button.disarm = () => { if (button.classList.replace("armed", "chip")) button.textContent = label; };
    clearTimeout(button.timer);
    button.timer = setTimeout(button.disarm, ARMED_MS);
  }

  function buttons(element, actions) {
    const press = (button) => {
      if (button.ariaDisabled) return;
      if (button.dataset.sure && !button.classList.contains("armed")) return arm(button);
      button.disarm?.();
      const text = button.closest(".field")?.querySelector("input").value;
      actions[button.dataset.do]({ arg: button.dataset.arg, text });
    };
    element.addEventListener("click", (event) => {
      const button = event.target.closest("button[data-do]");
      if (button) press(button);
    });
    element.addEventListener("keydown", (event) => {
      const field = event.target.closest(".field");
      if (event.key === "Enter" && !event.isComposing && !event.repeat && field && event.target.matches("input")) {
        press(field.querySelector("button"));
      }
    });
  }

  // Teach waits for a box that is still on its way, and a correction for the box that it applies to.
  function boxPanel(element, actions, name) {
    const inTurn = (action) => (coming) => enqueue(name, element, async () => {
      const data = await coming;
      if (data) await ask(name, () => action(data));
    });
    const queued = Object.fromEntries(Object.entries(actions).map(([key, action]) => [key, inTurn(action)]));
    buttons(element, queued);
    fscil.editBoxes(element, queued.box);
  }

  async function filesIn(entry) {
    if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((ok, fail) => entry.file(ok, fail))]];
    const reader = entry.createReader(), found = [];
    for (let batch; (batch = await new Promise((ok, fail) => reader.readEntries(ok, fail))).length; ) {
      for (const child of batch) found.push(...(await filesIn(child)));
    }
    return found;
  }

  function dropZone(element, trigger, upload, name) {
    const say = (text) => { element.querySelector(".status").textContent = text; };
    async function deliver(named) {
      const { bytes, most } = element.querySelector(".drop").dataset;
      const files = named.map(([path]) => ({ name: path, path: null, too_many: named.length > most }));
      const queue = named.length > most ? [] : [...named.entries()];
      let done = 0;
      const work = async () => {
        for (let next; (next = queue.shift()); ) {
          const [index, [, file]] = next;
          say(`Sending ${done + 1} of ${named.length}…`);
          files[index].too_large = file.size > bytes;
          // A name of its own, so that the server may delete it without touching anyone else's copy.
          const unique = crypto.getRandomValues(new Uint32Array(4)).join("-");
          if (file.size <= bytes) files[index].path = (await upload(new File([file], unique)).catch(() => ({}))).path;
          done += 1;
        }
      };
      await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, work));
      say("Reading…");
      await ask(name, () => trigger("upload", { files }));
    }
    const send = (named) => { if (named.length) enqueue(name, element, () => deliver(named)); };
    element.sendFiles = (files) => send([...files].map((file) => [file.webkitRelativePath || file.name, file]));
    element.addEventListener("change", (event) => { element.sendFiles(event.target.files); event.target.value = ""; });
    element.addEventListener("dragover", (event) => { event.preventDefault(); element.classList.add("over"); });
    element.addEventListener("dragleave", () => element.classList.remove("over"));
    element.addEventListener("drop", async (event) => {
      event.preventDefault();
      element.classList.remove("over");
      const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
      if (entries.length) send((await Promise.all(entries.map(filesIn))).flat());
      else element.sendFiles(event.dataTransfer.files);
    });
    if (element.querySelector("[data-paste]")) {
      element.classList.add("pastes");
      (element.closest(".card") ?? element).addEventListener("pointerenter", () => { pasteTarget = element; });
    }
  }

  document.addEventListener("paste", (event) => {
    const zones = [pasteTarget, ...document.querySelectorAll(".pastes")].filter((zone) => zone?.offsetParent);
    if (event.clipboardData.files.length && zones.length) {
      event.preventDefault();
      zones[0].sendFiles(event.clipboardData.files);
    }
  });

  function camera(element, trigger, name) {
    const part = (selector) => element.querySelector(selector);
    let stream = null, starting = false;
    const frame = (side) => {
      const video = part("video"), canvas = document.createElement("canvas");
      const scale = Math.min(1, side / Math.min(video.videoWidth, video.videoHeight));
      [canvas.width, canvas.height] = [video.videoWidth * scale, video.videoHeight * scale];
      canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
      return canvas.toDataURL("image/jpeg", 0.92).split(",")[1];
    };
    const stop = () => {
      stream?.getTracks().forEach((track) => track.stop());
      stream = null;
      part(".webcam").classList.remove("on");
      element.querySelectorAll(".box").forEach((box) => box.remove());
    };
    async function start() {
      part(".status").textContent = "";
      starting = true;
      try {
        stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
        part("video").srcObject = stream;
        await part("video").play();
      } catch {
        stop();
        part(".status").textContent = "No webcam. Allow it in the browser, on https or localhost; or add photos above.";
        return;
      } finally {
        starting = false;
      }
      part(".webcam").classList.add("on");
      // A frame is taken only when the last one has been answered, so the answer cannot fall behind.
      for (let mine = stream, first = true; stream === mine; first = false) {
        if (!element.offsetParent) stop();
        else if (!part("[data-live]") || document.hidden) await pause(BURST_MS);
        else {
          const send = () => trigger("input", { frames: [frame(FRAME_SIDE)], first });
          await Promise.all([ask(name, send), pause(FRAME_MS)]);
        }
      }
    }
    async function burst() {
      const frames = [];
      while (stream && frames.length < BURST_SHOTS) {
        frames.push(frame(SHOT_SIDE));
        const seconds = Math.ceil(((BURST_SHOTS - frames.length) * BURST_MS) / 1000);
        part(".status").textContent = seconds ? `Turn it slowly, and move it about: ${seconds} s to go` : "Reading…";
        if (frames.length < BURST_SHOTS) await pause(BURST_MS);
      }
      if (frames.length) await ask(name, () => trigger("input", { frames }));
    }
    element.addEventListener("click", (event) => {
      const action = event.target.dataset.camera;
      if (action === "start" && !stream && !starting) start();
      if (action === "stop") stop();
      if (action === "burst") enqueue(name, element, burst);
    });
  }

  const idle = (...names) => Promise.all(names.map((name) => sending[name]));
  return { buttons, boxPanel, dropZone, camera, answered, idle };
})();
