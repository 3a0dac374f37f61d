/** A value together with where it is written, so that a finding can point at it and an edit can reach it. */
import { get, type Json, listAt, mapAt, type Path } from "../base/data.ts";
import type { Place } from "../base/errors.ts";
import { EVERYTHING, type Resource, readResources } from "./resources.ts";
import { type Piece, Source } from "./source.ts";

export class Field {
  readonly piece: Piece;
  readonly path: Path;
  /** Where the piece is itself the text of a value, as an inline patch is: that value. */
  readonly host: Field | undefined;

  constructor(piece: Piece, path: Path = [], host?: Field) {
    this.piece = piece;
    this.path = path;
    this.host = host;
  }

  get value(): Json | undefined {
    return get(this.piece.data, ...this.path);
  }

  get text(): string | undefined {
    const { value } = this;
    return typeof value === "string" && value !== "" ? value : undefined;
  }

  get place(): Place {
    return { file: this.piece.source.file, line: this.piece.lineOf(this.path) };
  }

  /** The file that it is written in, around any inline text. */
  get outermost(): Source {
    return this.host?.outermost ?? this.piece.source;
  }

  get parent(): Field {
    return new Field(this.piece, this.path.slice(0, -1), this.host);
  }

  at(...path: Path): Field {
    return new Field(this.piece, [...this.path, ...path], this.host);
  }

  /** As Go's JSON decoder finds a field: in any case, and the lower-case spelling wins. */
  named(name: string): Field {
    const spellings = Object.keys(mapAt(this.value)).filter((key) => key.toLowerCase() === name.toLowerCase());
    return this.at(spellings.sort().at(-1) ?? name);
  }

  /** Without the nulls. */
  items(): Field[] {
    return listAt(this.value).flatMap((item, i) => (item === null ? [] : [this.at(i)]));
  }

  /** This value's text as YAML of its own, as kustomize reads it. */
  inline(): Source {
    const { file, line } = this.place;
    return new Source(file, this.text ?? "", "kustomize", line);
  }
}

export function fieldOf({ piece, root }: Resource, host?: Field): Field {
  return new Field(piece, root, host);
}

export function resourceAt({ piece, path, value }: Field): Resource {
  return { data: mapAt(value), piece, root: path };
}

/** A source's resources, without the lists around them. */
export function resourceFields(source: Source, host?: Field): Field[] {
  const resources = readResources(source, EVERYTHING).filter(({ data }) => !Array.isArray(data.items));
  return resources.map((resource) => fieldOf(resource, host));
}
