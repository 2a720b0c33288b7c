// Keeps the [data-live] parts of a running job's page current, and reloads the page once the job has ended.
async function refresh() {
  try {
    const response = await fetch(location.href);
    if (response.ok) {
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      if (!fresh.querySelector("[data-live]")) return location.reload();
      for (const part of document.querySelectorAll("[data-live]")) {
        const html = fresh.getElementById(part.id).innerHTML;
        // Replacing it would take the keyboard's place away.
        if (html !== part.innerHTML && !part.contains(document.activeElement)) part.innerHTML = html;
      }
    }
  } catch {
    // The server may be restarting. The next turn tries again.
  }
  setTimeout(refresh, 1500);
}

if (document.querySelector("[data-live]")) setTimeout(refresh, 1000);

// A filter's list closes on Escape, and on a click elsewhere.
function closePickers(except) {
  for (const picker of document.querySelectorAll(".picker[open]")) picker.open = picker.contains(except);
}

document.addEventListener("click", (event) => closePickers(event.target));
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  event.target.closest(".picker")?.querySelector("summary").focus();
  closePickers(null);
});
