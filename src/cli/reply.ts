/** All that a command has to say. Nothing is printed until it is whole, so a failure leaves no partial output. */
export interface Reply {
  stdout: string;
  stderr: string;
  code: number;
}
