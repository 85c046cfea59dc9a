// Text from files and models enters the page only through textContent, never as markup.

const MAX_DISPLAYED_ROWS = 1000;
const STATUS_UNAUTHORIZED = 401;
const STATUS_CONTENT_TOO_LARGE = 413;

const getElement = (id) => document.getElementById(id);

let models = [];
let selectedFiles = [];
// Only the response to the latest request is displayed.
let latestRequestNumber = 0;

async function sendRequest(path, options = {}) {
  const token = getElement("token").value;
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  if (response.status === STATUS_UNAUTHORIZED) {
    getElement("token-form").hidden = false;
    throw new Error(token ? "That token is not valid." : "");
  }
  if (response.status === STATUS_CONTENT_TOO_LARGE) {
    throw new Error("The files are too large for one request. Send fewer at a time.");
  }
  const body = await response.json().catch(() => ({}));
  throw new Error(body.detail ?? `The server returned status ${response.status}.`);
}

function requestPredictions(format) {
  const body = new FormData();
  for (const file of selectedFiles) body.append("files", file);
  const name = encodeURIComponent(getElement("model").value);
  const query = new URLSearchParams({ format, resample: getElement("resample").checked });
  return sendRequest(`models/${name}/predict-files?${query}`, { method: "POST", body });
}

function getSelectedModel() {
  return models.find((model) => model.name === getElement("model").value);
}

async function loadModels() {
  ({ models } = await (await sendRequest("models")).json());
  getElement("model").replaceChildren(...models.map(({ name }) => new Option(name, name)));
  getElement("token-form").hidden = true;
  getElement("controls").hidden = false;
  await updateResults();
}

function formatCell(value) {
  if (typeof value !== "number") return value ?? "";
  return Math.abs(value) >= 1000 ? value.toFixed(0) : value.toPrecision(4);
}

function buildRow(tagName, values, isNumeric) {
  const row = document.createElement("tr");
  values.forEach((value, index) => {
    const cell = row.appendChild(document.createElement(tagName));
    cell.textContent = formatCell(value);
    cell.classList.toggle("number", isNumeric[index]);
  });
  return row;
}

function displayPredictions({ predictions, notes }, model) {
  const columns = ["id", ...model.columns];
  const isNumeric = columns.map((name) => predictions.some((r) => typeof r[name] === "number"));
  const rows = predictions.slice(0, MAX_DISPLAYED_ROWS).map((record) => {
    const row = buildRow("td", columns.map((name) => record[name]), isNumeric);
    row.classList.toggle("flagged", record.flag !== "");
    return row;
  });
  document.querySelector("thead").replaceChildren(buildRow("th", columns, isNumeric));
  document.querySelector("tbody").replaceChildren(...rows);

  const flaggedCount = predictions.filter((record) => record.flag !== "").length;
  let status = `Spectra: ${predictions.length}. Flagged: ${flaggedCount}.`;
  if (predictions.length > rows.length) {
    status += ` The first ${rows.length} are shown; the download has them all.`;
  }
  getElement("status").textContent = status;
  getElement("notes").textContent = notes.join(" ");
  getElement("results").hidden = false;
}

async function updateResults() {
  const requestNumber = ++latestRequestNumber;
  const model = getSelectedModel();
  getElement("model-details").textContent =
    `Predicts ${model.targets.join(", ")}. SHA-256 of the model file: ${model.sha256}`;
  getElement("results").hidden = true;
  if (selectedFiles.length === 0) return;
  getElement("status").textContent = "Predicting…";
  const result = await (await requestPredictions("json")).json();
  if (requestNumber === latestRequestNumber) displayPredictions(result, model);
}

async function selectFiles(files) {
  selectedFiles = [...files];
  getElement("files").value = ""; // so that choosing the same file again fires an event
  await updateResults();
}

async function downloadPredictions() {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await requestPredictions("csv")).blob());
  link.download = `${getElement("model").value}-predictions.csv`;
  link.click();
  URL.revokeObjectURL(link.href);
}

async function runAndReportError(action) {
  getElement("error").textContent = "";
  try {
    await action();
  } catch (error) {
    getElement("status").textContent = "";
    getElement("error").textContent = error.message;
  }
}

function addListener(target, eventName, action) {
  target.addEventListener(eventName, (event) => {
    event.preventDefault();
    runAndReportError(() => action(event));
  });
}

addListener(getElement("token-form"), "submit", loadModels);
addListener(getElement("model"), "change", updateResults);
addListener(getElement("resample"), "change", updateResults);
addListener(getElement("files"), "change", (event) => selectFiles(event.target.files));
addListener(getElement("download"), "click", downloadPredictions);
addListener(document, "drop", (event) => selectFiles(event.dataTransfer.files));
document.addEventListener("dragover", (event) => event.preventDefault());
runAndReportError(loadModels);
