import js from "@eslint/js";
import globals from "globals";

// The ways in which text could become markup.
const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "no-restricted-properties": ["error", ...MARKUP.map((property) => ({ property }))] },
  },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
