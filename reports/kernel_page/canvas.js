// A canvas that takes its size from the style sheet, and is drawn again when that or the theme
// changes.
'use strict';

const DARK = matchMedia('(prefers-color-scheme: dark)');

class Drawing {
  // `paint` gets the context, the width and the height, in CSS pixels.
  constructor(properties, paint) {
    this.canvas = el('canvas', {role: 'img', ...properties});
    this.paint = paint;
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    new IntersectionObserver((entries) => {
      this.inSight = entries.at(-1).isIntersecting;
      if (this.inSight && this.stale) this.draw();
    }).observe(this.canvas);
    DARK.addEventListener('change', () => this.draw());
  }

  draw() {
    const {canvas} = this;
    const {clientWidth: width, clientHeight: height} = canvas;
    if (width === 0 || height === 0) return;
    this.stale = false;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const ctx = canvas.getContext('2d');
    ctx.scale(canvas.width / width, canvas.height / height);
    ctx.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    ctx.textBaseline = 'middle';
    this.paint(ctx, width, height);
  }

  // Once in a frame, however many events ask, and not until it is in sight.
  redraw() {
    if (!this.stale && this.inSight) requestAnimationFrame(() => this.stale && this.draw());
    this.stale = true;
  }
}

function stroke(ctx, colour, path, dashes = []) {
  ctx.strokeStyle = colour;
  ctx.setLineDash(dashes);
  ctx.stroke(new Path2D(path));
  ctx.setLineDash([]);
}

const causeColours = () => CAUSES.map((name, cause) => themed(`cause${cause}`));
const runColour = (run) => themed(`run${run.side}`);

const button = (text, onclick, properties = {}) =>
  el('button', {type: 'button', onclick, ...properties}, text);

// A menu that calls `choose` with the position of the option.
function menu(name, texts, choose) {
  const options = texts.map((text) => el('option', {}, text));
  const onchange = ({target}) => choose(target.selectedIndex);
  return el('label', {}, name, el('select', {id: name.replaceAll(' ', '-'), onchange}, options));
}

// Runs the action of the key that was pressed, and leaves the browser its own shortcuts.
const onKeys = (actions) => (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  actions[event.key]();
};

const keyHelp = (...entries) => el('p', {className: 'note keys'}, entries.map(
  ([keys, text]) => el('span', {}, keys.split(' ').map((key) => el('kbd', {}, key)), ` ${text}`)));
