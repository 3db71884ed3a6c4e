// Line icons on a grid of 24.

import { svg } from "./dom.js";

const RING = "M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18";
const PATHS = {
  overview: "M4 20V13M9.3 20V5M14.7 20V10M20 20V7",
  exchanges: "M4 8h15M15 4l4 4-4 4M20 16H5M9 12l-4 4 4 4",
  map: "M3 10h4v4H3zM17 4h4v4h-4zM17 16h4v4h-4zM7 12c6 0 4-6 10-6M7 12c6 0 4 6 10 6",
  holds: `${RING}M10 9v6M14 9v6`,
  subjects: "M12 4a4 4 0 1 0 0 8a4 4 0 0 0 0-8M4.5 20.5c1-3.5 4-5 7.5-5s6.5 1.5 7.5 5",
  grants: "M6 3h8l5 5v13H6zM9.5 14l2 2 4-4.5",
  retention: `${RING}M12 7v5l3.5 2`,
  boundary: "M12 3l8 3v6c0 4.5-3.5 7.5-8 9c-4.5-1.5-8-4.5-8-9V6z",
  try: "M8 5H4v14h4M16 5h4v14h-4M9 12h.01M12 12h.01M15 12h.01",
  good: `${RING}M8 12.5l3 3 5-6.5`,
  warn: "M12 4l9.5 16h-19zM12 10v4M12 17h.01",
  bad: `${RING}M9 9l6 6M15 9l-6 6`,
  plain: `${RING}M12 11v5M12 8h.01`,
  close: "M6 6l12 12M18 6L6 18",
  theme: `${RING}v18M12 8h6M12 12h9M12 16h6`,
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
};

export function icon(name) {
  return svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
