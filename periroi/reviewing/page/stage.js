// The photo with its eye corners, and the two crops that follow them. Points are [x, y] in the photo's pixels.

import { SIDES, address, byId, element } from "./common.js";

// The corners as an upright face shows them, from left to right. An eye's `corners` are [outer, inner].
const CORNERS = [
  { side: "right", end: 0 },
  { side: "right", end: 1 },
  { side: "left", end: 1 },
  { side: "left", end: 0 },
];
const ENDS = ["outer", "inner"];
const svg = byId("stage");

const middle = ([a, b]) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];
const distance = ([a, b]) => Math.hypot(a[0] - b[0], a[1] - b[1]);

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(svg.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

async function fetchImage(src) {
  const image = element("img", { src });
  await image.decode();
  return image;
}

export class Stage {
  photo = null;
  picked = null; // One of CORNERS.
  #draft = null; // The side of an eye that is being added, and is not saved yet.
  #clicks = 0; // How many of its corners were placed.
  #unsaved = null; // The side of an eye that was moved since it was last saved.
  #queued = []; // The sides of the moves that wait for their turn to be saved.
  #view = { centre: [0, 0], span: 1, isWhole: true };
  #drag = null;
  #previews = new Set();
  #version = 0;
  #edit;

  /** `edit` saves a change of the photo, and calls its second argument when that change's turn has come. */
  constructor(edit) {
    this.#edit = edit;
    svg.addEventListener("pointerdown", (event) => this.#press(event));
    svg.addEventListener("pointermove", (event) => this.#pull(event));
    svg.addEventListener("lostpointercapture", () => this.#release());
    svg.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    byId("zoom").onclick = () => this.toggleView();
    byId("zoom-in").onclick = () => this.zoom(1 / 1.4);
    byId("zoom-out").onclick = () => this.zoom(1.4);
    new ResizeObserver(() => this.#draw()).observe(svg);
  }

  /** Show a photo. If it is the same again, the view stays, and so does an eye that the user is moving. */
  show(photo) {
    const isSame = photo?.source === this.photo?.source;
    if (isSame && photo) {
      for (const side of this.#movingSides()) photo.eyes[side].corners = this.photo.eyes[side].corners;
    } else {
      this.save();
      this.picked = this.#draft = this.#unsaved = this.#drag = null;
    }
    this.photo = photo;
    if (this.picked && !photo.eyes[this.picked.side].corners) this.picked = null;
    if (!isSame) {
      const picture = byId("picture");
      picture.removeAttribute("href");
      if (photo?.size) {
        picture.setAttribute("href", address("photo.jpg", { source: photo.source }));
        picture.setAttribute("width", photo.size[0]);
        picture.setAttribute("height", photo.size[1]);
        this.#frame(false);
      }
    }
    this.#version += 1;
    this.#drawCrops();
    this.#draw();
  }

  /** Pick the corner of this number, from 0. Where its eye is missing, begin to add it. */
  pick(number) {
    if (!this.photo?.size) return;
    const { side } = CORNERS[number];
    if (side !== this.picked?.side) this.letGo(false);
    this.picked = CORNERS[number];
    if (!this.photo.eyes[side].corners) {
      this.photo.eyes[side].corners = this.#guess(side);
      this.#draft = side;
      this.#clicks = 0;
      this.#drawCrops();
    }
    this.#draw();
  }

  /** Stop moving corners. An eye that is being added is saved if it is to be kept, and else forgotten. */
  letGo(keepsDraft) {
    if (this.#draft && keepsDraft) {
      this.#unsaved = this.#draft;
      this.#draft = null;
    } else if (this.#draft) {
      this.photo.eyes[this.#draft].corners = null;
      this.#draft = this.#unsaved = null;
      this.#drawCrops();
    }
    this.save();
    this.picked = null;
    this.#draw();
  }

  /** Move the picked corner by some steps, each a fiftieth of its eye's width. */
  nudge(right, down) {
    const { corners } = this.photo.eyes[this.picked.side];
    const step = Math.max(0.25, Math.round(distance(corners) / 12.5) / 4);
    const [x, y] = corners[this.picked.end];
    this.#move([x + right * step, y + down * step]);
  }

  save() {
    const side = this.#unsaved;
    if (!side || side === this.#draft) return;
    this.#unsaved = null;
    this.#queued.push(side);
    const corners = this.photo.eyes[side].corners.flat();
    this.#edit({ action: "move", source: this.photo.source, side, corners }, () => this.#queued.shift());
  }

  toggleDrop(side) {
    const eye = this.photo.eyes[side];
    if (eye.has_crop && !this.photo.dropped) {
      this.#edit({ action: "drop", source: this.photo.source, side, drop: !eye.dropped });
    }
  }

  toggleView() {
    if (!this.photo?.size) return;
    this.#frame(!this.#view.isWhole);
    this.#draw();
  }

  zoom(factor, fixed = this.#view.centre) {
    if (!this.photo?.size) return;
    const { centre, span } = this.#view;
    const scale = Math.min(Math.max(factor, 16 / span), (4 * Math.max(...this.photo.size)) / span);
    this.#view = { centre: centre.map((at, axis) => fixed[axis] + (at - fixed[axis]) * scale), span: span * scale };
    this.#draw();
  }

  /** The sides whose corners on the page are newer than the server's. */
  #movingSides() {
    return [this.#draft, this.#unsaved, ...this.#queued].filter(Boolean);
  }

  // The view is a square of `span` pixels, and whatever else fits round it.

  #frame(isWhole) {
    const [width, height] = this.photo.size;
    const eyes = SIDES.map((side) => this.photo.eyes[side].corners).filter(Boolean);
    const shorter = Math.min(svg.clientWidth, svg.clientHeight) || 1;
    const wholeSpan = shorter * Math.max(width / (svg.clientWidth || 1), height / (svg.clientHeight || 1));
    const eyesSpan = Math.max(...eyes.map(distance)) * (eyes.length === 2 ? 5 : 7);
    if (isWhole || !eyes.length || eyesSpan > wholeSpan) {
      this.#view = { centre: [width / 2, height / 2], span: wholeSpan, isWhole: true };
    } else {
      const centres = eyes.map(middle);
      const apart = distance([centres[0], centres.at(-1)]);
      this.#view = { centre: middle([centres[0], centres.at(-1)]), span: Math.max(eyesSpan, 2 * apart) };
    }
  }

  /** Guess a missing eye: beside the other, or else near the middle of the view. */
  #guess(side) {
    const other = this.photo.eyes[SIDES.find((name) => name !== side)].corners;
    if (other) {
      const [outer, inner] = other;
      return [3.2, 2.2].map((far) => outer.map((at, axis) => at + far * (inner[axis] - at)));
    }
    const [x, y] = this.#view.centre;
    const width = (this.#view.span / 12) * (side === "right" ? -1 : 1);
    return [1.6, 0.6].map((far) => [x + far * width, y]);
  }

  #pointOf(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    return [x, y];
  }

  #press(event) {
    if (!this.photo?.size || event.button || this.#drag) return;
    const number = event.target.closest(".corner")?.dataset.number;
    const point = this.#pointOf(event);
    svg.setPointerCapture(event.pointerId);
    if (this.#draft) {
      // A new eye takes its corners in turn, wherever the user presses.
      this.#drag = { offset: [0, 0] };
      this.#move(point);
    } else if (number) {
      this.pick(Number(number));
      const corner = this.photo.eyes[this.picked.side].corners[this.picked.end];
      this.#drag = { offset: corner.map((at, axis) => at - point[axis]) };
    } else {
      this.letGo(false);
      this.#drag = { held: point };
    }
  }

  #pull(event) {
    if (!this.#drag) return;
    const point = this.#pointOf(event);
    const { offset, held } = this.#drag;
    if (held) {
      this.#view.centre = this.#view.centre.map((at, axis) => at + held[axis] - point[axis]);
      this.#draw();
    } else if (this.picked) {
      this.#move(point.map((at, axis) => at + offset[axis]));
    }
  }

  #release() {
    this.#drag = null;
    if (!this.#draft) {
      this.save();
    } else if (++this.#clicks === 2) {
      this.letGo(true);
    } else {
      this.pick(CORNERS.findIndex((corner) => corner.side === this.#draft && corner !== this.picked));
    }
  }

  #wheel(event) {
    event.preventDefault();
    this.zoom(Math.exp(Math.max(-100, Math.min(100, event.deltaY)) / 400), this.#pointOf(event));
  }

  #move(point) {
    const { side, end } = this.picked;
    this.photo.eyes[side].corners[end] = point;
    this.#unsaved = side;
    this.#draw();
    this.#preview(side);
  }

  /** Let a crop follow its corners. The server cuts it, with one request at a time. */
  async #preview(side) {
    if (this.#previews.has(side)) return;
    this.#previews.add(side);
    const wanted = () => {
      const corners = this.photo?.eyes[side].corners?.flat();
      const query = { source: this.photo?.source, side, corners: JSON.stringify(corners), version: this.#version };
      return corners && address("eye.png", query);
    };
    let asked = null;
    while (wanted() && wanted() !== asked) {
      asked = wanted();
      const version = this.#version;
      const image = await fetchImage(asked).catch(() => null); // Corners on their way may give no crop.
      if (image && version === this.#version && wanted()) {
        image.alt = `The ${side} eye's crop`;
        byId(`crop-${side}`).replaceChildren(image);
      }
    }
    this.#previews.delete(side);
  }

  #draw() {
    const hasPicture = Boolean(this.photo?.size);
    const { centre, span, isWhole } = this.#view;
    svg.setAttribute("viewBox", `${centre[0] - span / 2} ${centre[1] - span / 2} ${span} ${span}`);
    svg.classList.toggle("placing", Boolean(this.#draft));
    byId("zoom").firstChild.textContent = isWhole ? "Eyes " : "Whole photo ";
    byId("zoom").parentNode.hidden = !hasPicture;
    byId("hint").textContent = hasPicture ? this.#hint() : "There is no picture to show.";
    const pixel = span / (Math.min(svg.clientWidth, svg.clientHeight) || 1);
    byId("marks").replaceChildren(...(hasPicture ? SIDES.flatMap((side) => this.#marks(side, pixel)) : []));
  }

  #hint() {
    if (this.#draft) {
      const where = this.picked.end ? "by the nose" : "by the temple";
      return `Click the ${ENDS[this.picked.end]} corner, ${where}. Or use the arrow keys, then Enter.`;
    }
    if (this.picked) return "The arrow keys move this corner. Esc lets go.";
    const hasEye = SIDES.some((side) => this.photo.eyes[side].corners);
    return hasEye ? "Drag a corner to move it." : "If the photo shows an eye, press Add under its empty crop.";
  }

  #marks(side, pixel) {
    const { corners, dropped } = this.photo.eyes[side];
    if (!corners) return [];
    const [[x1, y1], [x2, y2]] = corners;
    const reach = Math.min(22, Math.max(8, distance(corners) / pixel / 2));
    const handles = CORNERS.filter((corner) => corner.side === side).map((corner) => {
      const number = CORNERS.indexOf(corner);
      const attributes = {
        class: `corner ${ENDS[corner.end]} ${corner === this.picked ? "picked" : ""}`,
        transform: `translate(${corners[corner.end]}) scale(${pixel})`,
        "data-number": number,
      };
      const radii = Object.entries({ reach, ring: 8, dot: 1.5 });
      const circles = radii.map(([name, r]) => shape("circle", { class: name, r }));
      return shape("g", attributes, ...circles, shape("text", { y: 24 }, String(number + 1)));
    });
    return shape("g", { class: dropped ? "dropped" : "" }, shape("line", { x1, y1, x2, y2 }), ...handles);
  }

  #drawCrops() {
    byId("crops").replaceChildren(...(this.photo ? SIDES.map((side) => this.#crop(side)) : []));
    for (const side of this.#movingSides()) this.#preview(side);
  }

  #crop(side) {
    const eye = this.photo.eyes[side];
    const button = element("button", { id: `eye-${side}` });
    let picture = "No crop";
    if (eye.has_crop) {
      const src = address("eye.png", { source: this.photo.source, side, version: this.#version });
      picture = element("img", { src, alt: `The ${side} eye's crop` });
      Object.assign(button, { textContent: eye.dropped ? "Keep" : "Drop", disabled: this.photo.dropped });
      button.onclick = () => this.toggleDrop(side);
    } else if (side === this.#draft) {
      Object.assign(button, { textContent: "Cancel", onclick: () => this.letGo(false) });
    } else {
      Object.assign(button, { textContent: "Add", disabled: !this.photo.size });
      button.onclick = () => this.pick(CORNERS.findIndex((corner) => corner.side === side && !corner.end));
    }
    button.setAttribute("aria-label", `${button.textContent} the ${side} eye`);
    const state = eye.dropped ? ", dropped" : eye.moved ? ", placed" : "";
    const name = side === "right" ? "Right eye" : "Left eye";
    const caption = element("span", { title: "Sides are the subject's own" }, name + state);
    return element(
      "figure",
      { className: eye.dropped ? "dropped" : "" },
      element("div", { className: "frame", id: `crop-${side}` }, picture),
      element("figcaption", {}, caption, button),
    );
  }
}
