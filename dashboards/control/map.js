// The map: what part of the city is in view, and its drawing.

import { colour } from "./dom.js";
import { LEVELS } from "./format.js";
import { CONDITIONS, gatewayMark, nodeMark } from "./marks.js";
import { cheapest, layOut } from "./places.js";

const MARGIN = { side: 22, top: 54, bottom: 26 };
const MAX_ZOOM = 200;
const LEAST_RADIUS = 1.6;

export class CityMap {
  #frame = 0;

  constructor(canvas, view) {
    Object.assign(this, { canvas, view });
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }

  setCity(city) {
    this.places = layOut(city);
    this.fit();
  }

  fit() {
    this.centre = this.places.bounds.map(([low, high]) => (low + high) / 2);
    this.zoom = 1;
    this.redraw();
  }

  /** Pixels a kilometre, and the pixel at which the centre lies. */
  #lens() {
    const [width, height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    const room = [width - 2 * MARGIN.side, height - MARGIN.top - MARGIN.bottom];
    const scale = Math.min(...this.places.bounds.map(([low, high], axis) => room[axis] / (high - low || 0.01)));
    return [scale * this.zoom, [width / 2, MARGIN.top + room[1] / 2]];
  }

  /** A function from a place to its pixel. */
  projection() {
    const [[scale, [left, top]], [east, south]] = [this.#lens(), this.centre];
    return ([x, y]) => [left + (x - east) * scale, top + (y - south) * scale];
  }

  pan(...pixels) {
    const [scale] = this.#lens();
    this.centre = this.places.bounds.map(([low, high], axis) =>
      Math.min(Math.max(this.centre[axis] - pixels[axis] / scale, low), high),
    );
    this.redraw();
  }

  /** Keeps what is under the pixel `at` in its place. */
  zoomBy(factor, at) {
    const [[, middle], before] = [this.#lens(), this.zoom];
    this.zoom = Math.min(Math.max(before * factor, 1), MAX_ZOOM);
    if (this.zoom === 1) return this.fit();
    this.pan(...middle.map((pixel, axis) => ((at ?? middle)[axis] - pixel) * (1 - this.zoom / before)));
  }

  reveal(node) {
    const [x, y] = this.projection()(this.places.nodes[node]);
    const inside = x > 10 && y > 10 && x < this.canvas.clientWidth - 10 && y < this.canvas.clientHeight - 10;
    if (!inside) this.centre = this.places.nodes[node];
    this.redraw();
  }

  nodeAt([x, y], reach) {
    const project = this.projection();
    return cheapest(this.places.nodes, (place) => {
      const pixel = project(place);
      const distance = Math.hypot(pixel[0] - x, pixel[1] - y);
      return distance <= reach ? distance : Infinity;
    });
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (this.view.state) this.#draw();
    });
  }

  #draw() {
    const { canvas, places, view } = this;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    canvas.classList.toggle("zoomed", this.zoom > 1);
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const project = this.projection();
    const pixels = places.nodes.map(project);
    const spacing = (this.zoom * Math.min(canvas.clientWidth, canvas.clientHeight)) / Math.sqrt(pixels.length);
    const radius = Math.min(Math.max(spacing / 7.5, LEAST_RADIUS), 6.5);
    const stamp = (mark, [x, y]) => {
      const size = mark.width / devicePixelRatio;
      if (x < -size || y < -size || x > canvas.clientWidth + size || y > canvas.clientHeight + size) return;
      pen.drawImage(mark, x - size / 2, y - size / 2, size, size);
    };

    const strokeRoads = this.#roads(pen, pixels, radius);
    strokeRoads(0);
    for (const condition of Object.keys(CONDITIONS)) {
      // In a crowd the nodes would bury the jams, so those are drawn again, under only what has failed.
      if (condition === "failed" && radius === LEAST_RADIUS) strokeRoads(3);
      const marks = new Map(view.kinds.map((kind) => [kind, nodeMark(kind, condition, radius)]));
      pixels.forEach((pixel, node) => {
        if (view.conditions[node] === condition) stamp(marks.get(view.city.nodes.kind[node]), pixel);
      });
    }
    view.city.gateways.forEach(({ gateway }, index) => {
      const down = view.state.gateways_down.includes(gateway);
      if (places.gateways[index]) stamp(gatewayMark(down, 7), project(places.gateways[index]));
    });
    Object.assign(pen, { fillStyle: colour("map"), strokeStyle: colour("ink"), lineWidth: 2 });
    pen.beginPath();
    pen.arc(...pixels[view.node], 11, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
    stamp(nodeMark(view.city.nodes.kind[view.node], view.conditions[view.node], 5), pixels[view.node]);
    if (places.toScale) this.#drawScale(pen);
  }

  /** A function that strokes the roads from a rank up. Each half has its own end's level, and worse is also wider. */
  #roads(pen, pixels, radius) {
    const { city, state } = this.view;
    const paths = ["road", ...LEVELS].map((tone) => ({ tone, path: new Path2D() }));
    const stretch = (node, to) => {
      paths[state.level[node] + 1].path.moveTo(...pixels[node]);
      paths[state.level[node] + 1].path.lineTo(...to);
    };
    for (const [from, to] of city.roads) {
      const middle = [(pixels[from][0] + pixels[to][0]) / 2, (pixels[from][1] + pixels[to][1]) / 2];
      stretch(from, middle);
      stretch(to, middle);
    }
    // With no roads to colour, a forecast is a disc around its detector.
    const discs = city.roads.length === 0;
    if (discs) pixels.forEach(([x, y], node) => state.level[node] >= 0 && stretch(node, [x + 0.01, y]));
    pen.lineCap = "round";
    return (first) => {
      for (let rank = first; rank < paths.length; rank++) {
        pen.strokeStyle = colour(paths[rank].tone);
        pen.lineWidth = radius * (discs ? 3.6 : [0.5, 0.6, 0.8, 1.15, 1.6][rank]);
        pen.stroke(paths[rank].path);
      }
    };
  }

  #drawScale(pen) {
    const [scale] = this.#lens();
    const decade = 10 ** Math.floor(Math.log10(90 / scale));
    const km = decade * [5, 2, 1].find((step) => step === 1 || step * decade * scale <= 90);
    const base = this.canvas.clientHeight - 12;
    Object.assign(pen, { strokeStyle: colour("soft"), fillStyle: colour("soft"), lineWidth: 1 });
    pen.font = `11px ${getComputedStyle(this.canvas).fontFamily}`;
    pen.stroke(new Path2D(`M14.5 ${base - 4.5}v4h${km * scale}v-4`));
    pen.fillText(km >= 1 ? `${km} km` : `${Math.round(km * 1000)} m`, 21 + km * scale, base);
  }
}
