// Lets the conformance suite load on Node 20, which distributions still ship.
// It imports fs.globSync, from Node 22, and its server scenarios never call it.
import fs from "node:fs";
import { register } from "node:module";

const withGlob = 'data:text/javascript,export * from "node:fs"; export const globSync = undefined;';
const hook = `export const resolve = (name, context, next) =>
  next(name === "fs" && context.parentURL?.includes("/conformance/dist/") ? ${JSON.stringify(withGlob)} : name, context);`;
if (!fs.globSync) register("data:text/javascript," + encodeURIComponent(hook));
