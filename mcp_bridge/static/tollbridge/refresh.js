// Keeps each element that has an id and data-refresh="seconds" up to date, by fetching the page again.
"use strict";

function schedule() {
  const seconds = [...document.querySelectorAll("[data-refresh]")].map((part) => Number(part.dataset.refresh));
  if (seconds.length) setTimeout(refresh, Math.min(...seconds) * 1000);
}

async function refresh() {
  const response = await fetch(location.href, { redirect: "error" }).catch(() => null);
  const html = response?.ok ? await response.text().catch(() => "") : "";
  document.getElementById("offline").hidden = Boolean(html);
  if (html) {
    const page = new DOMParser().parseFromString(html, "text/html");
    document.title = page.title;
    for (const part of document.querySelectorAll("[data-refresh], [data-follows]")) {
      const fresh = page.getElementById(part.id);
      // Replacing an unchanged part would only lose the focus and the selection.
      if (fresh && !fresh.isEqualNode(part)) part.replaceWith(fresh);
    }
  }
  schedule();
}

schedule();
