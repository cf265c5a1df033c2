import { render } from "preact";
import { App } from "./app";
import "./styles/base.css";
import "./styles/page.css";
import "./styles/controls.css";
import "./styles/tables.css";
import "./styles/bars.css";
import "./styles/why.css";
import "./styles/how.css";
import "./styles/ask.css";
import "./styles/break.css";
import "./styles/own.css";

render(<App />, document.getElementById("app") ?? document.body);
