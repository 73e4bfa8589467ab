// Shows a recorder's phasors and symmetrical components at the cursor, as diagrams and as a table.
const PHASOR_RADIUS = 58; // In pixels, it is 1 per unit or the largest voltage.
const CURRENT_SHARE = 0.85; // The largest current has this share of the radius, and hides no voltage's tip.
const LEAST_REFERENCE_PU = 0.05; // A lower voltage has no steady angle to measure the others from.
const LEAST_ANGLE_SHARE = 0.002; // Below this share of its set's peak, a phasor's angle is only noise.
const SEQUENCE_COLOURS = ["#6b7280", "#1c2430", "#9333ea"];
const SEQUENCE_ORDER = [1, 2, 0];
const SYMBOLS = { voltage: "V", current: "I" };
const LONGEST_LABEL = 9; // So many letters fit in the table's first column.
const LACKS = {
  earth: "The voltages are between lines: V1 and V2 are those of the equivalent star, and V0 is unknown.",
  phase: "With two currents, the third is taken as minus their sum, and I0 is unknown.",
};

// Volts and amperes get a prefix. Other units are the file's own, and may have one already.
function prefixed(largest, unit) {
  const isLarge = largest >= 1000 && ["V", "A"].includes(unit);
  return isLarge ? { factor: 1000, unit: `k${unit}` } : { factor: 1, unit };
}

function amount(value, ownUnit) {
  if (!Number.isFinite(value)) return "no data";
  const { factor, unit } = prefixed(Math.abs(value), ownUnit);
  const scaled = value / factor;
  const rounded = Number(scaled.toPrecision(Math.abs(scaled) < 1 ? 3 : 4));
  const isTiny = rounded !== 0 && Math.abs(rounded) < 0.001;
  return `${isTiny ? rounded.toExponential(1) : rounded} ${unit}`.trim();
}

function degrees(angle) {
  const tenths = Math.round((1800 * Math.atan2(Math.sin(angle), Math.cos(angle))) / Math.PI);
  return `${(tenths / 10).toFixed(1)}°`;
}

function phaseColour(phase, colours) {
  return colours["ABC".indexOf(phase)] ?? colours.at(-1);
}

function paragraph(text) {
  return make("p", { className: "note", textContent: text });
}

function shape(name, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

function arrow(length, { angle, colour, kind }) {
  const head = Math.min(7, length);
  const turn = `rotate(${(-180 * angle) / Math.PI})`;
  const group = shape("g", { transform: turn, stroke: colour, fill: colour, class: kind });
  group.append(
    shape("path", { d: `M0,0H${length - head}`, class: "shaft" }),
    shape("path", { d: `M${length},0l${-head},${head / 2.5}v${-head / 1.25}z`, class: "tip" }),
  );
  return group;
}

// A reading is a phasor with its label, kind, colour and unit. A voltage has a nominal too.
// The largest of the `peers` set the scales.
function diagram(title, readings, peers) {
  const length = ({ size, nominal }) => size / (nominal ?? 1);
  const largest = (kind) => Math.max(0, ...peers.map((one) => (one.kind === kind && length(one)) || 0));
  const pixels = {
    voltage: PHASOR_RADIUS / Math.max(1, largest("voltage")),
    current: (CURRENT_SHARE * PHASOR_RADIUS) / (largest("current") || 1),
  };
  const reach = PHASOR_RADIUS + 2;
  const svg = shape("svg", { viewBox: `${-reach} ${-reach} ${2 * reach} ${2 * reach}`, role: "img" });
  svg.ariaLabel = title;
  svg.append(
    shape("circle", { r: pixels.voltage, class: "rule" }),
    shape("path", { d: `M${-reach},0H${reach}M0,${-reach}V${reach}`, class: "rule" }),
  );
  for (const reading of readings.filter(({ kind, hasAngle }) => kind in pixels && hasAngle)) {
    svg.append(arrow(length(reading) * pixels[reading.kind], reading));
  }
  return svg;
}

// A group is the readings of one set of channels, with a heading where their labels do not tell which.
function readingTable(title, groups) {
  const table = make("table");
  table.createCaption().textContent = title;
  table.append(make("colgroup"));
  table.lastChild.append(...["label", "size", "angle", "aside"].map((className) => make("col", { className })));
  for (const { heading, readings } of groups) {
    if (heading) {
      table.insertRow().append(make("th", { colSpan: 4, textContent: heading, title: heading }));
    }
    for (const reading of readings) {
      const angle = reading.hasAngle ? degrees(reading.angle) : "";
      const line = table.insertRow();
      for (const text of [reading.label, amount(reading.size, reading.unit), angle, asideOf(reading)]) {
        line.insertCell().textContent = text;
      }
      line.cells[0].title = reading.name ?? reading.label;
      line.cells[0].style.color = reading.colour;
    }
  }
  return table;
}

function asideOf({ size, unit, nominal, positive }) {
  if (!Number.isFinite(size)) return "";
  if (nominal && unit !== "pu") return `${(size / nominal).toFixed(3)} pu`;
  return positive ? `${Math.round((100 * size) / positive)} % of I1` : "";
}

function phasorFigure(title, groups, peers) {
  const readings = groups.flatMap((group) => group.readings);
  const figure = make("figure");
  figure.append(diagram(title, readings, peers ?? readings), readingTable(title, groups));
  return figure;
}

// A long name gives way to the usual symbol, where there is one.
function labelOf(set, { name, phase }) {
  const hasSymbol = set.kind in SYMBOLS && set.lacks !== "earth";
  return hasSymbol && name.length > LONGEST_LABEL ? SYMBOLS[set.kind] + phase : name;
}

function peakOf({ channels }) {
  return Math.max(...channels.map(({ high }) => high.reduce((most, value) => Math.max(most, value || 0), 0)));
}

// The readings of one set's channels, and those of its symmetrical components.
function readSet(set, cycle, colours) {
  const { kind, unit, nominal } = set;
  set.peak ??= peakOf(set);
  const hasAngle = (phasor) => phasor.size > LEAST_ANGLE_SHARE * set.peak;
  const reading = (phasor, label, colour) => {
    return { ...phasor, label, colour, kind, unit, nominal, hasAngle: hasAngle(phasor) };
  };
  const phasors = set.channels.map((channel) => phasorIn(cycle, channel));
  const phases = set.channels.map((channel, i) => {
    const own = reading(phasors[i], labelOf(set, channel), phaseColour(channel.phase, colours));
    return { ...own, name: channel.name };
  });
  if (!set.toPhases) return { phases, sequences: [] };
  const components = symmetricalComponents(set, phasors);
  const known = SEQUENCE_ORDER.filter((sequence) => sequence !== 0 || !set.lacks);
  const sequences = known.map((sequence) => {
    const own = reading(components[sequence], SYMBOLS[kind] + sequence, SEQUENCE_COLOURS[sequence]);
    if (set.lacks === "earth") own.nominal = nominal / Math.sqrt(3);
    if (kind === "current" && sequence !== 1 && hasAngle(components[1])) own.positive = components[1].size;
    return own;
  });
  return { phases, sequences };
}

function cursorPhasors(recorder, time, colours) {
  const cycle = cycleBefore(recorder, time);
  if (!cycle) return [paragraph("The page holds no whole cycle of this recorder before the cursor.")];
  if (cycle.detail === DETAIL.peaks) return [paragraph("Only the peaks are kept here. They give no phasors.")];
  const sets = recorder.sets.filter((set) => set.shown);
  const phases = [];
  const sequences = [];
  for (const set of sets) {
    const read = readSet(set, cycle, colours);
    const [first] = set.names;
    const isAlone = set.kind in SYMBOLS && sets.filter(({ kind }) => kind === set.kind).length === 1;
    const heading = isAlone ? "" : set.names.join(", ");
    phases.push({ heading: first.length > LONGEST_LABEL ? heading : "", readings: read.phases });
    if (read.sequences.length) sequences.push({ heading, readings: read.sequences });
  }
  const readings = [...phases, ...sequences].flatMap((group) => group.readings);
  const reference = readings.find((one) => one.hasAngle && one.size > LEAST_REFERENCE_PU * (one.nominal ?? 0));
  const turn = reference?.angle ?? 0;
  for (const reading of readings) reading.angle -= turn;
  const notes = new Set(sets.filter((set) => set.lacks).map((set) => LACKS[set.lacks]));
  if (sets.some((set) => set.backwards)) notes.add("The phases rotate A-C-B, and so does the positive sequence.");
  if (cycle.detail === DETAIL.thinned) notes.add("These are from thinned samples, and may be 1 % off.");
  const parts = [phasorFigure("Phasors", phases)];
  if (sequences.length) parts.push(phasorFigure("Symmetrical components", sequences));
  if (notes.size) parts.push(paragraph([...notes].join(" ")));
  return parts;
}

// Without samples, the phasors of the diagnosis are shown. Both diagrams have the same scales.
function diagnosedPhasors({ labels, voltages, unit, moments }, colours) {
  const readings = (phasors) =>
    phasors.map(([size, angle], row) => {
      const shared = { label: labels[row], size, angle: (angle * Math.PI) / 180, hasAngle: true };
      if (row < voltages) return { ...shared, kind: "voltage", unit: "pu", nominal: 1, colour: colours[row] };
      return { ...shared, kind: "current", unit, colour: colours[(row - voltages) % colours.length] };
    });
  const peers = Object.values(moments).flatMap(readings);
  return ["before", "during"].map((when) => {
    if (!moments[when]) return paragraph(`The recording holds no steady cycle ${when} the incident.`);
    return phasorFigure(`Phasors ${when} the incident`, [{ readings: readings(moments[when]) }], peers);
  });
}

function phasorPanel(recorder, time, colours) {
  const panel = make("section");
  panel.append(make("h4", { textContent: recorder.name }));
  if (recorder.diagnosed) panel.append(...diagnosedPhasors(recorder.diagnosed, colours));
  else panel.append(...cursorPhasors(recorder, time, colours));
  return panel;
}
