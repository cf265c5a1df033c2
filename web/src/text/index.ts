import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { en, type Text } from "./en";
import { zh } from "./zh";

export const TEXTS = { zh, en };
export type Language = keyof typeof TEXTS;

export const TextContext = createContext(en);

export function useText(): Text {
  return useContext(TextContext);
}
