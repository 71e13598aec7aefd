# Parses standard input as the JavaScript or TypeScript file $FILE, with what the project has installed.
exec node -e '
const file = process.env.FILE, source = require("fs").readFileSync(0, "utf8");
const load = name => { try { return require("module").createRequire(require("path").resolve(file))(name) } catch {} };
const finish = error => { if (error) console.error(error); process.exit(error ? 1 : 0) };
const typescript = load("typescript"), esbuild = load("esbuild");
if (typescript?.createSourceFile) {
  const parsed = typescript.createSourceFile(file, source, typescript.ScriptTarget.Latest), [first] = parsed.parseDiagnostics;
  const line = first && parsed.getLineAndCharacterOfPosition(first.start).line + 1;
  finish(first && `line ${line}: ${typescript.flattenDiagnosticMessageText(first.messageText, " ")}`);
}
const isTyped = /\.[cm]?tsx?$/.test(file);
if (esbuild) {
  const loader = !isTyped ? "jsx" : file.endsWith("x") ? "tsx" : "ts";
  try { esbuild.transformSync(source, { loader }); finish() } catch (error) { finish(error.message) }
}
if (isTyped || /<\/|\/>|@flow/.test(source)) process.exit(77);
const check = type => require("child_process").spawnSync(process.execPath, ["--check", `--input-type=${type}`], { input: source });
const asModule = check("module");
finish(asModule.status && check("commonjs").status && String(asModule.stderr).split("\n    at ")[0]);
'
