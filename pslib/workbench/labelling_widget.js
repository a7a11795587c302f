// The labeller's page. It keeps only the selection and the view; every change is made and saved in Python.

const SVG = "http://www.w3.org/2000/svg";
const FACINGS = ["front", "back", "left", "right"];
const DRAG_PIXELS = 3; // on screen; anything shorter is a click

function make(parent, tag, attributes = {}, text = "") {
  const drawn = tag === "svg" || parent instanceof SVGElement;
  const node = drawn ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  parent.append(node);
  return node;
}

function mean(points) {
  if (points.includes(null)) return null;
  return [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
}

function span(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return [x, y, Math.max(...xs) - x, Math.max(...ys) - y];
}

class Page {
  constructor(model, host) {
    this.model = model;
    this.skeleton = model.get("skeleton");
    this.queue = []; // what the user did while Python was still answering
    this.waiting = null;
    this.gesture = null;
    this.root = make(host, "div", { class: "pslib-labeller", tabindex: 0, "data-lm-suppress-shortcuts": true });
    this.top = make(this.root, "div", { class: "bar" });
    const middle = make(this.root, "div", { class: "middle" });
    this.svg = make(middle, "svg");
    this.image = make(this.svg, "image", { x: -0.5, y: -0.5 }); // (0, 0) is the first pixel's centre
    this.figures = make(this.svg, "g");
    this.list = make(middle, "div", { class: "keypoints" });
    this.tools = make(this.root, "div", { class: "bar" });
    this.status = make(this.root, "div", { class: "status", role: "status" });
    this.svg.onpointerdown = (event) => this.press(event);
    this.svg.onpointermove = (event) => this.drag(event);
    this.svg.onpointerup = (event) => this.release(event);
    this.svg.addEventListener("wheel", (event) => this.zoom(event), { passive: false });
    this.root.onkeydown = (event) => this.key(event);
    new ResizeObserver(() => this.drawFigures()).observe(this.svg);
  }

  get selected() {
    return this.state.people[this.person];
  }

  // Steps run one at a time, each on the state that the one before left, however fast the user is.
  run(step) {
    this.queue.push(step);
    this.drain();
  }

  drain() {
    while (!this.waiting && this.queue.length) this.queue.shift()();
    this.draw();
  }

  send(action, values = [], then = () => {}) {
    this.waiting = then;
    this.model.send({ action, arguments: values, position: this.state.position });
  }

  change(action, values = [], then = undefined) {
    if (this.selected) this.send(action, [this.person, ...values], then);
  }

  receive() {
    const before = this.state;
    this.state = structuredClone(this.model.get("state"));
    if (before?.position !== this.state.position) {
      this.image.setAttribute("width", this.state.size[0]);
      this.image.setAttribute("height", this.state.size[1]);
      this.select(Math.max(this.state.people.findIndex((person) => !person.confirmed), 0));
    } else if (!this.selected) {
      [this.person, this.keypoint] = [Math.max(this.state.people.length - 1, 0), null];
    }
    const then = this.waiting;
    this.waiting = null;
    if (this.state.problem) this.queue = [];
    else then?.();
    this.drain();
  }

  showPicture() {
    URL.revokeObjectURL(this.image.getAttribute("href"));
    const blob = new Blob([this.model.get("jpeg")], { type: "image/jpeg" });
    this.image.setAttribute("href", URL.createObjectURL(blob));
  }

  select(person) {
    [this.person, this.keypoint, this.adding] = [person, null, false];
    const points = this.selected?.points.filter(Boolean) ?? [];
    if (points.length < 2) return this.showAll();
    const [x, y, width, height] = span(points);
    const margin = 0.25 * Math.max(width, height, 20);
    this.view = [x - margin, y - margin, width + 2 * margin, height + 2 * margin];
  }

  showAll() {
    this.view = [-0.5, -0.5, ...this.state.size];
  }

  go(step) {
    this.send("go", [this.state.position + step]);
  }

  confirm() {
    const onward = () => {
      const next = this.state.people.findIndex((person, at) => at > this.person && !person.confirmed);
      if (next >= 0) this.select(next);
      else this.go(1);
    };
    if (this.selected && !this.selected.confirmed) this.change("confirm", [true], onward);
    else onward();
  }

  nextUnplaced() {
    const next = this.selected.points.findIndex((point, at) => at > this.keypoint && !point);
    this.keypoint = next < 0 ? null : next;
  }

  // Label, key, whether it is possible now, and what it does.
  commands() {
    const [state, person] = [this.state, this.selected];
    const point = Boolean(person?.points[this.keypoint]);
    const startAdding = () => {
      this.adding = !this.adding;
      if (this.adding) this.showAll();
    };
    const clear = () => (point ? this.change("clear", [this.keypoint]) : this.nextUnplaced());
    return {
      top: [
        ["Previous frame", "ArrowLeft", state.position > 0, () => this.go(-1)],
        ["Next frame", "ArrowRight", state.position < state.frames - 1, () => this.go(1)],
        ["Next person", "n", person, () => this.select((this.person + 1) % state.people.length)],
        ["Whole frame", "w", true, () => this.showAll()],
        ["Add person", "a", true, startAdding],
        ["Remove person", "Delete", person, () => this.change("remove", [], () => this.select(this.person))],
        ["Undo", "z", state.undo, () => this.send("undo")],
      ],
      tools: [
        ["Confirm", "Enter", true, () => this.confirm()],
        ["Unconfirm", "u", person?.confirmed, () => this.change("confirm", [false])],
        ["Hidden", "h", point, () => this.change("hide", [this.keypoint])],
        ["No label", "x", person && this.keypoint !== null, clear],
        ...this.skeleton.limbs.map((names, limb) => [
          `Swap ${names[0]}–${names.at(-1)}`, String(limb + 1), person, () => this.change("swap", [limb]),
        ]),
      ],
    };
  }

  command(key) {
    this.run(() => {
      const [, , possible, act] = Object.values(this.commands()).flat().find((one) => one[1] === key);
      if (possible) act();
    });
  }

  key(event) {
    const key = event.key === "Backspace" ? "Delete" : event.key.length > 1 ? event.key : event.key.toLowerCase();
    if ((event.ctrlKey || event.metaKey || event.altKey) && key !== "z") return;
    if (key === "Escape") this.run(() => ([this.keypoint, this.adding] = [null, false]));
    else if (Object.values(this.commands()).flat().some((one) => one[1] === key)) {
      if (!event.repeat || key.startsWith("Arrow")) this.command(key); // a held key must not confirm unseen people
    } else return;
    event.preventDefault();
    event.stopPropagation();
  }

  at(event) {
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    return [point.x, point.y];
  }

  press(event) {
    if (event.button !== 0) return;
    this.svg.setPointerCapture(event.pointerId);
    const { person, keypoint } = event.target.dataset;
    // While points are being placed, a click on one of them places the next one there.
    const placing = this.adding || this.selected?.points[this.keypoint] === null;
    const grabbed = person === undefined || placing ? null : [Number(person), Number(keypoint)];
    this.gesture = { grabbed, screen: [event.clientX, event.clientY], start: this.at(event), end: null };
  }

  drag(event) {
    const gesture = this.gesture;
    if (!gesture) return;
    const distance = Math.hypot(event.clientX - gesture.screen[0], event.clientY - gesture.screen[1]);
    if (!gesture.end && distance < DRAG_PIXELS) return;
    gesture.end = this.at(event);
    if (gesture.grabbed) this.state.people[gesture.grabbed[0]].points[gesture.grabbed[1]] = gesture.end;
    else if (!this.adding) for (const axis of [0, 1]) this.view[axis] += gesture.start[axis] - gesture.end[axis];
    this.drawFigures();
  }

  release() {
    if (!this.gesture) return;
    const { grabbed, start, end } = this.gesture;
    const position = this.state.position;
    this.gesture = null;
    this.run(() => {
      if (position !== this.state.position) return;
      if (grabbed) {
        [this.person, this.keypoint] = grabbed;
        if (end) this.change("move", [this.keypoint, ...end]);
      } else if (this.adding) {
        this.adding = false;
        const last = this.state.people.length;
        if (end) this.send("guess", [span([start, end])], () => this.select(last));
        else this.send("add", start, () => ([this.person, this.keypoint] = [last, 1]));
      } else if (!end && this.selected && this.keypoint !== null) {
        const fresh = !this.selected.points[this.keypoint];
        this.change("move", [this.keypoint, ...start], () => fresh && this.nextUnplaced());
      }
    });
  }

  zoom(event) {
    if (!this.root.contains(document.activeElement)) return; // until it is clicked, the wheel scrolls the page
    event.preventDefault();
    const [[x, y], factor] = [this.at(event), Math.exp(event.deltaY / 600)];
    const [left, top, width, height] = this.view;
    this.view = [x + (left - x) * factor, y + (top - y) * factor, width * factor, height * factor];
    this.drawFigures();
  }

  drawFigures() {
    this.svg.setAttribute("viewBox", this.view.join(" "));
    const pixel = 1 / (this.svg.getScreenCTM()?.a || 1);
    this.figures.replaceChildren();
    const order = [...this.state.people.keys()].sort((a, b) => (a === this.person) - (b === this.person));
    for (const at of order) {
      const person = this.state.people[at];
      const classes = `${at === this.person ? "selected" : "other"} ${person.confirmed ? "confirmed" : "guess"}`;
      const figure = make(this.figures, "g", { class: classes });
      const colours = {};
      for (const { ends, colour } of this.skeleton.parts) {
        for (const keypoint of ends.flat()) colours[keypoint] = colour;
        const [start, end] = ends.map((names) => mean(names.map((keypoint) => person.points[keypoint])));
        if (start && end) make(figure, "path", { d: `M${start}L${end}`, stroke: colour });
      }
      person.points.forEach((point, keypoint) => {
        if (!point) return;
        const chosen = at === this.person && keypoint === this.keypoint;
        const circle = make(figure, "circle", {
          cx: point[0], cy: point[1], r: (at === this.person ? 6 : 4) * pixel, color: colours[keypoint],
          class: `${person.hidden[keypoint] ? "hidden-point" : ""} ${chosen ? "chosen" : ""}`,
          "data-person": at, "data-keypoint": keypoint,
        });
        make(circle, "title", {}, this.skeleton.keypoints[keypoint]);
      });
    }
    if (this.adding && this.gesture?.end) {
      const [x, y, width, height] = span([this.gesture.start, this.gesture.end]);
      make(this.figures, "rect", { x, y, width, height });
    }
  }

  button(parent, text, attributes, act) {
    const button = make(parent, "button", attributes, text);
    button.onclick = () => {
      this.root.focus({ preventScroll: true }); // the buttons are redrawn, so keys go to their parent
      act();
    };
    return button;
  }

  draw() {
    const person = this.selected;
    this.root.setAttribute("aria-busy", Boolean(this.waiting));
    this.drawFigures();
    for (const [bar, commands] of Object.entries(this.commands())) {
      this[bar].replaceChildren();
      for (const [text, key, possible] of commands) {
        const button = this.button(this[bar], text, { "data-key": key }, () => this.command(key));
        make(button, "kbd", { "aria-hidden": true }, { ArrowLeft: "←", ArrowRight: "→" }[key] ?? key);
        button.disabled = !possible;
      }
    }
    make(this.tools, "span", {}, "Facing");
    for (const facing of FACINGS) {
      const set = person?.facing === facing;
      const act = () => this.run(() => this.change("face", [set ? null : facing]));
      this.button(this.tools, facing, { "aria-pressed": set }, act).disabled = !person;
    }
    this.list.replaceChildren();
    this.skeleton.keypoints.forEach((name, keypoint) => {
      const note = !person ? "" : !person.points[keypoint] ? " (no label)" : person.hidden[keypoint] ? " (hidden)" : "";
      const act = () => this.run(() => (this.keypoint = keypoint));
      this.button(this.list, name + note, { "aria-pressed": keypoint === this.keypoint }, act).disabled = !person;
    });
    this.drawStatus();
  }

  drawStatus() {
    const [state, person] = [this.state, this.selected];
    const score = state.score === null ? "" : `, model's score ${state.score.toFixed(2)}`;
    const kind = person?.confirmed ? "confirmed" : "a guess, which does not count until you confirm it";
    const who = person ? `Person ${this.person + 1} of ${state.people.length}: ${kind}.` : "Nobody is marked.";
    const side = this.skeleton.sides === "body" ? "the person's own right" : "“right”: the limbs on the picture's left";
    let hint = `Drag a point to move it. Orange is ${side}.`;
    if (this.adding) hint = `Drag a box round the person for a guess, or click their ${this.skeleton.keypoints[0]}.`;
    else if (person && this.keypoint !== null) hint = `Click to place ${this.skeleton.keypoints[this.keypoint]}.`;
    this.status.replaceChildren();
    make(this.status, "div", { class: state.problem ? "problem" : "" }, state.problem || `${who} ${hint}`);
    const where = `Frame ${state.position + 1} of ${state.frames} (${state.name}${score}).`;
    make(this.status, "div", {}, `${where} Confirmed people in ${state.file}: ${state.confirmed}.`);
  }
}

function render({ model, el }) {
  const page = new Page(model, el);
  model.on("change:jpeg", () => page.showPicture());
  model.on("change:state", () => page.receive());
  page.showPicture();
  page.receive();
}

export default { render };
