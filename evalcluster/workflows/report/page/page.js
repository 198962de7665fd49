"use strict";
// Users' text reaches the page only through textContent, title and Option.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const collator = new Intl.Collator(undefined, { numeric: true });

function sortable(table) {
  const body = table.tBodies[0];
  const rows = [...body.rows];
  for (const heading of all("th[data-first]", table)) {
    heading.addEventListener("click", () => {
      const turned = { ascending: "descending", descending: "ascending" };
      const direction = turned[heading.getAttribute("aria-sort")] ?? heading.dataset.first;
      const sign = direction === "ascending" ? 1 : -1;
      const compare = (a, b) =>
        !a.textContent - !b.textContent || // blanks come last either way
        sign * (a.dataset.value && b.dataset.value
          ? a.dataset.value - b.dataset.value
          : collator.compare(a.textContent, b.textContent));
      const column = heading.cellIndex;
      body.append(...[...rows].sort((a, b) => compare(a.cells[column], b.cells[column])));
      for (const other of all("th", table.tHead)) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", direction);
      for (const plot of heading.dataset.plots ? all("[data-plot]", table) : []) {
        plot.hidden = plot.dataset.plot !== heading.dataset.plots;
      }
    });
  }
}

function sideBySide(section) {
  const examples = all("script.example").map((script) => JSON.parse(script.textContent));
  const [first, second, query] = all("select", section);
  const heat = document.querySelector(".heat tbody");
  const { metric, tiedAbove, topGrade, hasText } = section.dataset;
  const chosen = () => [first.selectedIndex, second.selectedIndex];
  const nameOf = (system) => first.options[system].textContent;
  const chance = (swap) => (swap < 0.001 ? "under 0.1%" : `${(100 * swap).toFixed(1)}%`);
  let pinned = null; // a query that the reader chose stays while the systems change

  // The part of the difference that no missing grade could undo.
  function difference({ scores }) {
    const [a, b] = chosen().map((system) => scores[system]);
    return Math.max(a[0] - b.at(-1), 0) - Math.max(b[0] - a.at(-1), 0);
  }

  function showSystems() {
    const gaps = examples.map((example, index) => [difference(example), index]);
    gaps.sort((a, b) => Math.abs(b[0]) - Math.abs(a[0]));
    query.replaceChildren(...gaps.map(([gap, index]) => {
      const words = (examples[index].query ?? examples[index].name).slice(0, 120);
      return new Option(`${gap < 0 ? "−" : "+"}${Math.abs(gap).toFixed(3)}\u2003${words}`, index);
    }));
    if (pinned) query.value = pinned;
    const [higher, lower] = chosen().sort((a, b) => a - b);
    const swap = heat?.rows[higher]?.cells[lower + 1]?.dataset.swap;
    const bound = heat && "ranged" in heat.dataset && swap >= 0.001 ? "up to " : "";
    const verdict = +swap > +tiedAbove ? (bound ? "They may be tied" : "They are tied") : "They are not tied";
    section.querySelector("#pair").textContent = swap
      ? `${verdict}: over all queries, ${nameOf(lower)} comes out above ${nameOf(higher)} in ${bound}${chance(swap)} of draws.`
      : "";
    showQuery();
  }

  function result(example, place, elsewhere) {
    const [name, grade, title, text, reasoning] = example.documents[place];
    const item = section.querySelector("#result").content.cloneNode(true);
    const fill = (selector, words) => Object.assign(item.querySelector(selector), { textContent: words ?? "" });
    const badge = fill(".grade", grade ?? "?");
    badge.title = grade === null ? "No grade" : `Grade ${grade} of ${topGrade}`;
    badge.classList.add(grade === null ? "none" : `h${Math.max(0, Math.floor((3 * grade) / topGrade))}`);
    fill("b", title || name);
    fill(".id", title && title !== name ? name : "");
    fill(".elsewhere", elsewhere < 0 ? "only here" : `other: #${elsewhere + 1}`)
      .classList.toggle("only", elsewhere < 0);
    fill(".text", text ?? (hasText === undefined ? "" : "Its text is not available."))
      .classList.toggle("muted", text === null);
    fill(".reasoning", reasoning);
    return item;
  }

  function showQuery() {
    const example = examples[query.value];
    section.querySelector("#asked").textContent = example.query ?? example.name;
    section.querySelector("#asked").dataset.id = example.query ? example.name : "";
    const systems = chosen();
    all(".side", section).forEach((side, own) => {
      const [ours, theirs] = [own, 1 - own].map((which) => example.rankings[systems[which]]);
      const score = example.scores[systems[own]].map((end) => end.toFixed(3)).join(" to ");
      side.querySelector("bdi").textContent = nameOf(systems[own]);
      side.querySelector(".score").textContent = `${metric} ${score}`;
      side.querySelector("ol").replaceChildren(...ours.map((place) => result(example, place, theirs.indexOf(place))));
    });
  }

  const systemsOf = (cell) => [cell.parentElement.sectionRowIndex, cell.cellIndex - 1];
  heat?.addEventListener("pointerover", ({ target }) => {
    if (target.dataset.swap) {
      target.title = `${systemsOf(target).map(nameOf).join(" and ")}: ${chance(target.dataset.swap)}`;
    }
  });
  heat?.addEventListener("click", ({ target }) => {
    if (!target.dataset.swap) return;
    [first.selectedIndex, second.selectedIndex] = systemsOf(target);
    showSystems();
    section.scrollIntoView();
  });
  for (const select of [first, second]) select.addEventListener("change", showSystems);
  query.addEventListener("change", () => {
    pinned = query.value;
    showQuery();
  });
  showSystems();
}

all("table.sortable").forEach(sortable);
all("#versus").forEach(sideBySide);

// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  const folded = all("details:not([open])");
  for (const details of folded) details.open = true;
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
});
