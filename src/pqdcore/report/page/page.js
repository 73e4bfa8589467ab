"use strict";
// Sorts, filters and pages the tables. A column holds its texts in rising order and each row's rank.
const MOST_PRINTED = 2000; // More rows would fill scores of sheets, and stall the browser.
const MOST_UNFILTERED = 10; // A table this short needs no filter.

function make(name, properties) {
  return Object.assign(document.createElement(name), properties);
}

function enliven(box) {
  const columns = JSON.parse(box.querySelector("script").textContent);
  const heads = [...box.querySelectorAll("th")];
  const status = box.querySelector(".status");
  const size = Number(box.dataset.page);
  const order = columns[0].ranks.map((_, row) => row);
  const filter = make("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter the rows" });
  const back = make("button", { textContent: "Previous", onclick: () => draw(first - size) });
  const next = make("button", { textContent: "Next", onclick: () => draw(first + size) });
  let kept = order;
  let first = 0;

  function line(row) {
    const tr = make("tr");
    columns.forEach(({ texts, ranks }, i) => {
      const text = texts[ranks[row]];
      const cell = make("td", { className: heads[i].className });
      const linked = cell.className === "incident";
      cell.append(linked ? make("a", { textContent: text, href: `#incident-${text}` }) : text);
      tr.append(cell);
    });
    return tr;
  }

  function draw(from, count = size) {
    first = from;
    const rows = kept.slice(from, from + count);
    box.querySelector("tbody").replaceChildren(...rows.map(line));
    const [low, high, all] = [from + 1, from + rows.length, kept.length].map((n) => n.toLocaleString("en"));
    const matching = filter.value ? ` that match "${filter.value}"` : "";
    status.textContent = (rows.length ? `Rows ${low} to ${high} of ${all}` : "No rows") + matching;
    back.disabled = from === 0;
    next.disabled = from + count >= kept.length;
  }

  function select() {
    const wanted = filter.value.toLowerCase();
    const hits = columns.map(({ texts }) => texts.map((text) => text.toLowerCase().includes(wanted)));
    kept = order.filter((row) => columns.some(({ ranks }, i) => hits[i][ranks[row]]));
    draw(0);
  }

  heads.forEach((head, i) => {
    head.onclick = () => {
      const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      heads.forEach((other) => other.removeAttribute("aria-sort"));
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      order.sort((a, b) => sign * (columns[i].ranks[a] - columns[i].ranks[b]));
      select();
    };
  });
  filter.oninput = select;
  if (order.length > MOST_UNFILTERED) status.before(filter);
  if (order.length > size) {
    status.after(back, next);
    addEventListener("beforeprint", () => draw(0, MOST_PRINTED));
    addEventListener("afterprint", () => draw(0));
    draw(0);
  }
}

document.querySelectorAll(".sortable").forEach(enliven);
