// The map's modules, with Leaflet, are loaded when first needed.

let loading;

// Callers share one promise, so they resume in the order in which they asked. Two calls of
// `import()` for the same module may resolve in either order.
export const loadMap = () => (loading ??= import("./map-view.js"));
