"use strict";
// Adds search, filters, sorting, links and copying to a page that can be read without them.
document.documentElement.classList.add("js");

const table = document.querySelector(".findings");
const rows = table ? [...table.tBodies] : [];
const fields = [...document.querySelectorAll("search :is(input, select)")];
const ops = new Set(document.querySelector("search")?.dataset.ops.split(" "));
const titleLink = (row) => row.querySelector(".brief a");

// The address holds all that the page shows, as in #PLACE?q=exp&status=new&sort=-hits. The place
// is the open finding or a section.
function viewAt(hash) {
  const [place, ...query] = hash.slice(1).split("?");
  return { ...Object.fromEntries(new URLSearchParams(query.join("?"))), place: decoded(place) };
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function hashOf({ place, ...rest }) {
  const query = new URLSearchParams(Object.entries(rest).filter(([, value]) => value));
  return `#${place}${query.size ? "?" : ""}${query}`;
}

async function unpack() {
  const letters = atob(document.getElementById(":texts").textContent);
  const packed = new Blob([Uint8Array.from(letters, (letter) => letter.charCodeAt(0))]);
  return new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).json();
}
const texts = unpack();

const searchable = new Map();
function searchableText(row) {
  if (!searchable.has(row)) {
    const parts = [...row.querySelectorAll(".searched")].map((part) => part.textContent);
    searchable.set(row, parts.join(" ").toLowerCase());
  }
  return searchable.get(row);
}

// An op's name must stand as a word, or "exp" would find every "expected".
function has(text, word) {
  return ops.has(word) ? new RegExp(`\\b${word}\\b`).test(text) : text.includes(word);
}

function fits(row, view) {
  const words = (view.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  return (
    fields.every(({ name }) => name === "q" || !view[name] || row.dataset[name] === view[name]) &&
    words.every((word) => has(searchableText(row), word))
  );
}

function filter(view) {
  for (const field of fields) {
    const value = view[field.name] ?? "";
    if (field.value !== value) field.value = value;
    // A link from another night may name a choice that this one lacks.
    if (field.selectedIndex < 0) field.add(new Option(value, value, false, true));
  }
  for (const row of rows) row.hidden = !fits(row, view);
  const shown = rows.filter((row) => !row.hidden).length;
  document.querySelector("search output").value = `${shown} of ${rows.length}`;
  document.querySelector(".no-match").hidden = shown > 0;
}

const sortKeys = {
  severity: (row, index) => -index,
  status: (row) => Number(row.dataset.newness),
  title: (row) => titleLink(row).textContent,
  oracle: (row) => row.dataset.oracle,
  kind: (row) => row.dataset.kind,
  hits: (row) => Number(row.dataset.hits),
  seen: (row) => Number(row.dataset.seen),
};

const AS_WRITTEN = "-severity";
let sortedBy = AS_WRITTEN;
function sort(order) {
  const [name, sign] = order.startsWith("-") ? [order.slice(1), -1] : [order, 1];
  if (order === sortedBy || !Object.hasOwn(sortKeys, name)) return;
  sortedBy = order;
  for (const button of table.tHead.querySelectorAll("button")) {
    const direction = sign > 0 ? "ascending" : "descending";
    button.parentElement.ariaSort = button.dataset.sort === name ? direction : null;
  }
  const keyed = rows.map((row, index) => [sortKeys[name](row, index), row]);
  keyed.sort(([a], [b]) => sign * ((a > b) - (a < b)));
  table.append(...keyed.map(([, row]) => row));
}

function centre(element, scroller) {
  const [inner, outer] = [element, scroller].map((box) => box.getBoundingClientRect());
  scroller.scrollLeft += (inner.left + inner.right - outer.left - outer.right) / 2;
}

function expand(row, isExpanded) {
  row.classList.toggle("expanded", isExpanded);
  titleLink(row).ariaExpanded = isExpanded;
  const failing = isExpanded && row.querySelector(".failing");
  if (failing) centre(failing, failing.closest(".scroll"));
}

// Gives the element that the address points to.
function show() {
  let view = viewAt(location.hash);
  const open = rows.find((row) => row.id === view.place);
  if (open && !fits(open, view)) {
    view = { place: view.place, sort: view.sort };
    history.replaceState(null, "", hashOf(view));
  }
  if (table) {
    filter(view);
    sort(view.sort || AS_WRITTEN);
  }
  for (const row of rows) expand(row, row === open);
  const missing = document.querySelector(".missing");
  missing.hidden = Boolean(open) || !view.place || view.place.startsWith(":");
  missing.querySelector("code").textContent = missing.hidden ? "" : view.place;
  return missing.hidden ? document.getElementById(view.place) : missing;
}

// The letters of one search make one step back.
function go(changes, isTyping = false) {
  const hash = hashOf({ ...viewAt(location.hash), ...changes });
  const isSameStep = hash === location.hash || (isTyping && history.state?.isTyping);
  history[isSameStep ? "replaceState" : "pushState"]({ isTyping }, "", hash);
  return show();
}

function narrow({ target: field }) {
  const view = { ...viewAt(location.hash), [field.name]: field.value };
  const isStillShown = rows.some((row) => row.id === view.place && fits(row, view));
  go({ ...view, place: isStillShown ? view.place : ":findings" }, field.name === "q");
}

function reorder({ dataset: { sort: name, first = "" } }) {
  go({ sort: { [name]: `-${name}`, [`-${name}`]: name }[sortedBy] ?? first + name });
}

const opensATab = (event) => event.ctrlKey || event.metaKey || event.shiftKey;

function follow(link, event) {
  if (opensATab(event)) return;
  event.preventDefault();
  // A link that has filters of its own replaces the reader's.
  const cleared = link.hash.includes("?") ? fields.map(({ name }) => [name, ""]) : [];
  go({ ...Object.fromEntries(cleared), ...viewAt(link.hash) })?.scrollIntoView();
}

async function toClipboard(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A page served over plain HTTP, as on many CI servers, has no navigator.clipboard.
    const fill = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    const isCopied = document.execCommand("copy");
    document.removeEventListener("copy", fill);
    return isCopied;
  }
}

let toastTimer;
async function copy(button) {
  const id = button.closest("[data-finding]").dataset.finding;
  const replay = document.getElementById(id).querySelector(".steps dd").textContent;
  const link = new URL(`#${id}`, location).href;
  const isCopied = await toClipboard({ ...(await texts)[id], replay, link }[button.dataset.copy]);
  const toast = document.querySelector(".toast");
  toast.value = isCopied
    ? button.textContent.replace("Copy", "Copied the")
    : "The browser refused to copy";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.value = ""), 2500);
}

async function fillReproducer(summary) {
  const id = summary.closest("[data-finding]").dataset.finding;
  summary.nextElementSibling.textContent = (await texts)[id].reproducer;
}

function toggle(brief, event) {
  const endsASelection = !event.target.closest("a") && !getSelection().isCollapsed;
  if (opensATab(event) || endsASelection) return;
  event.preventDefault();
  const [row, before] = [brief.parentElement, brief.getBoundingClientRect().top];
  go({ place: row.classList.contains("expanded") ? ":findings" : row.id });
  scrollBy(0, brief.getBoundingClientRect().top - before); // a finding above it may have closed
}

const actions = {
  "[data-copy]": copy,
  "[data-sort]": reorder,
  ".reproducer summary": fillReproducer,
  ".brief": toggle,
  "a[href^='#']": follow,
};
document.addEventListener("click", (event) => {
  for (const [selector, act] of Object.entries(actions)) {
    const element = event.target.closest(selector);
    if (element) return act(element, event);
  }
});
document.addEventListener("input", narrow);
addEventListener("popstate", () => show()?.scrollIntoView());
show()?.scrollIntoView();
