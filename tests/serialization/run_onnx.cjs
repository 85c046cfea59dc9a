// Runs ONNX models under onnxruntime-web. Reads [{path, spectra}] as JSON from standard input, in
// which null is NaN, and prints the outputs of each model.
const fs = require("node:fs");
const ort = require("onnxruntime-web");

async function runModel({ path, spectra }) {
  const session = await ort.InferenceSession.create(fs.readFileSync(path));
  const values = Float64Array.from(spectra.flat(), (value) => value ?? NaN);
  const input = new ort.Tensor("float64", values, [spectra.length, spectra[0].length]);
  const outputs = await session.run({ spectra: input });
  await session.release();
  return Object.fromEntries(
    session.outputNames.map((name) => [name, Array.from(outputs[name].data)]),
  );
}

async function main() {
  ort.env.wasm.numThreads = 1;
  const results = [];
  for (const job of JSON.parse(fs.readFileSync(0, "utf8"))) {
    results.push(await runModel(job));
  }
  console.log(JSON.stringify(results));
}

main();
