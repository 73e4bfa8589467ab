// Draws an incident's phasors before and during it. Both diagrams have the same scales.
const PHASOR_RADIUS = 72; // pixels, of 1 per unit or the largest voltage
const CURRENT_SHARE = 0.85; // of the radius for the largest current, so that it hides no voltage's tip

function shape(name, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

function arrow(length, degrees, colour, style) {
  const head = Math.min(7, length);
  const group = shape("g", { transform: `rotate(${-degrees})`, stroke: colour, fill: colour, class: style });
  group.append(
    shape("path", { d: `M0,0H${length - head}`, class: "shaft" }),
    shape("path", { d: `M${length},0l${-head},${head / 2.5}v${-head / 1.25}z`, class: "tip" }),
  );
  return group;
}

function phasorDiagrams(view, colours) {
  const largest = (...rows) =>
    Math.max(0, ...Object.values(view.phasors).flatMap((all) => all.slice(...rows).map(([size]) => size)));
  const perUnit = PHASOR_RADIUS / Math.max(1, largest(0, view.voltages));
  const perAmpere = (CURRENT_SHARE * PHASOR_RADIUS) / (largest(view.voltages) || 1);
  const reach = PHASOR_RADIUS + 3;

  function diagram(when, title) {
    const box = make("figure");
    box.append(make("figcaption", { textContent: title }));
    if (!view.phasors[when]) {
      box.append(make("p", { className: "note", textContent: "The record holds no steady cycle of it." }));
      return box;
    }
    const svg = shape("svg", { viewBox: `${-reach} ${-reach} ${2 * reach} ${2 * reach}`, role: "img" });
    svg.ariaLabel = `Phasors ${when}`;
    const axes = shape("path", { d: `M${-reach},0H${reach}M0,${-reach}V${reach}`, class: "rule" });
    svg.append(shape("circle", { r: perUnit, class: "rule" }), axes);
    const table = make("table");
    view.phasors[when].forEach(([size, degrees], row) => {
      const voltage = row < view.voltages;
      const colour = colours[(voltage ? row : row - view.voltages) % colours.length];
      svg.append(arrow(size * (voltage ? perUnit : perAmpere), degrees, colour, voltage ? "" : "current"));
      const name = voltage && view.star ? `${"ABC"[row]}, as star` : view.channels[row];
      const amperes = `${Number(size.toPrecision(3))} ${view.waveform?.units[row] ?? ""}`;
      const line = table.insertRow();
      for (const text of [name, voltage ? `${size.toFixed(2)} pu` : amperes, `${degrees}°`]) {
        line.insertCell().textContent = text;
      }
      line.cells[0].title = name;
      line.cells[0].style.color = colour;
    });
    box.append(svg, table);
    return box;
  }

  const currents = view.channels.length > view.voltages ? " Currents are dashed, on one scale in both." : "";
  const key = make("p", { className: "note", textContent: `Fundamental RMS; circle: 1 pu.${currents}` });
  return [diagram("before", "Before"), diagram("during", "During"), key];
}
