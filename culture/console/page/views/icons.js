// Line drawings on a 24 by 24 grid.

import { button } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";
/** @type {(x: number, y: number, r: number) => string} */
const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
/** @type {Record<string, string>} */
const PATHS = {
  agents: "M5 8h14v11H5zM12 8V4M9.5 12.5v2M14.5 12.5v2M2 12v3M22 12v3",
  alert: `${ring(12, 12, 9)}M12 7.5v5.5M12 16.5v.01`,
  channel: "M10 4 8 20M16 4l-2 16M5 9h15M4 15h15",
  check: "m5 12.5 4.5 4.5L19 7.5",
  clip: "m19 11.5-7 7a4.6 4.6 0 0 1-6.5-6.5L13 4.5a3.1 3.1 0 0 1 4.4 4.4L10 16.3a1.5 1.5 0 0 1-2.2-2.2L14.5 7.5",
  clock: `${ring(12, 12, 9)}M12 7v5l3 2`,
  close: "m6 6 12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  digest: "M3 18h18M7 18a5 5 0 0 1 10 0M12 6v3M4.5 10.5l2 2M19.5 10.5l-2 2",
  down: "M12 5v14M6 13l6 6 6-6",
  download: "M12 4v11M7 10.5l5 5 5-5M5 20h14",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  menu: "M4 6h16M4 12h16M4 18h16",
  moon: "M20 14A8.3 8.3 0 1 1 10 4a7.1 7.1 0 0 0 10 10z",
  person: `${ring(12, 8, 4)}M5 20c0-7 14-7 14 0`,
  plus: "M12 5v14M5 12h14",
  search: `${ring(11, 11, 6.5)}M16 16l4.5 4.5`,
  send: "M12 19V5M6 11l6-6 6 6",
  shield: "M12 3 5 6v6c0 4 3 7.5 7 9 4-1.5 7-5 7-9V6z",
  spinner: "M12 4a8 8 0 1 1-8 8",
  stop: "M7 7h10v10H7z",
  sun: `${ring(12, 12, 4)}M12 2v2M12 20v2M2 12h2M20 12h2M5 5l1.5 1.5M19 19l-1.5-1.5M5 19l1.5-1.5M19 5l-1.5 1.5`,
  theme: `${ring(12, 12, 9)}M12 3v18M12 9l5-4.5M12 14.5 20 8M12 20l9-7.5`,
  thread: "M4 5h16v11H10l-4 4v-4H4z",
  twig: "M7 4v6a4 4 0 0 0 4 4h8",
};

/** @param {string} name */
export function icon(name) {
  const [drawing, path] = ["svg", "path"].map((tag) => document.createElementNS(SVG, tag));
  drawing.setAttribute("viewBox", "0 0 24 24");
  drawing.ariaHidden = "true";
  drawing.classList.add("icon", `icon-${name}`);
  path.setAttribute("d", PATHS[name]);
  drawing.append(path);
  return drawing;
}

/**
 * @param {string} name
 * @param {string} label
 * @param {import("./dom.js").Listener | null} [click]
 */
export function iconButton(name, label, click = null, selector = "") {
  const element = button(`.tool${selector}`, click, icon(name));
  element.title = element.ariaLabel = label;
  return element;
}
