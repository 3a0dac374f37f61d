// The image's tests, with a real Docker and the real base images.
import { beforeAll } from "vitest";
import { testImage } from "../support/image.ts";
import { exec, ROOT, succeeded } from "../support/run.ts";

beforeAll(() => void succeeded(exec("docker", ["build", "-t", "portmend:latest", ROOT])));

testImage(process.env);
