// Conveniences only: every page works without this file.

for (const button of document.querySelectorAll("button.copy")) {
  const label = button.textContent;
  button.hidden = false;
  button.addEventListener("click", async () => {
    const code = button.parentElement.querySelector("code");
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers give no clipboard to a page served over plain HTTP.
      code.closest("details")?.setAttribute("open", "");
      getSelection().selectAllChildren(code);
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
    setTimeout(() => (button.textContent = label), 2000);
  });
}

const paste = document.querySelector("form.paste");
if (paste) {
  const files = paste.elements.log;
  const chosen = paste.querySelector(".chosen");
  const showFiles = () => {
    chosen.hidden = !files.files.length;
    chosen.querySelector("span").textContent = Array.from(files.files, (file) => file.name).join(", ");
  };
  const removeFiles = () => {
    files.value = "";
    showFiles();
  };
  files.addEventListener("change", showFiles);
  chosen.querySelector("button").addEventListener("click", removeFiles);
  // Back brings the last question's files with it, and they would be read with the next paste.
  addEventListener("pageshow", (event) => {
    if (event.persisted || performance.getEntriesByType("navigation")[0].type === "back_forward") setTimeout(removeFiles);
  });
  paste.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    paste.classList.add("dropping");
  });
  paste.addEventListener("dragleave", () => paste.classList.remove("dropping"));
  paste.addEventListener("drop", (event) => {
    paste.classList.remove("dropping");
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    // The files go as they are, so that the server can tell their encodings.
    const all = new DataTransfer();
    for (const file of [...files.files, ...event.dataTransfer.files]) all.items.add(file);
    files.files = all.files;
    paste.requestSubmit();
  });
  paste.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) paste.requestSubmit();
  });
}

// A matrix is one stop for the Tab key, and the arrow keys move inside it.
for (const matrix of document.querySelectorAll("table.matrix")) {
  const rows = Array.from(matrix.querySelectorAll("tbody tr"), (row) => [...row.querySelectorAll("td a")]).filter((row) => row.length);
  const cells = rows.flat();
  const stopAt = (stop) => cells.forEach((cell) => (cell.tabIndex = cell === stop ? 0 : -1));
  stopAt(cells[0]);
  document.querySelector("#arrow-keys")?.removeAttribute("hidden");
  matrix.addEventListener("focusin", ({ target }) => {
    if (!cells.includes(target)) return;
    stopAt(target);
    // A browser takes a cell beneath the sticky column or heading for visible, and would not scroll.
    target.scrollIntoView({ block: "nearest", inline: "nearest" });
    const hidden = target.closest("tr").querySelector("th").getBoundingClientRect().right - target.getBoundingClientRect().left;
    if (hidden > 0) matrix.closest(".scroll").scrollLeft -= hidden + 4;
  });
  matrix.addEventListener("keydown", (event) => {
    const y = rows.findIndex((row) => row.includes(event.target));
    if (y < 0 || event.altKey || event.metaKey) return;
    const x = rows[y].indexOf(event.target);
    const [row, column] = {
      ArrowLeft: [y, x - 1], ArrowRight: [y, x + 1], ArrowUp: [y - 1, x], ArrowDown: [y + 1, x], Home: [y, 0], End: [y, rows[y].length - 1],
    }[event.key] ?? [];
    if (row === undefined) return;
    event.preventDefault();
    rows[row]?.[column]?.focus();
  });
}

// Blank fields would only lengthen the address that people share.
for (const form of document.querySelectorAll("form:not([method])")) {
  form.addEventListener("formdata", ({ formData }) => {
    for (const name of new Set(formData.keys())) if (!formData.getAll(name).some(Boolean)) formData.delete(name);
  });
}
