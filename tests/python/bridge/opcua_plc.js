// An OPC UA server on node-opcua, whose values a test sets and sees.
//
//   node opcua_plc.js PORT FOLDER
//
// It speaks to the test as modbus_plc.c does, with names for addresses. A value may be followed by
// a status and an age in seconds. FOLDER has server.pem and server.key, and the one client
// certificate that is trusted, client.pem.

const fs = require("fs");
const readline = require("readline");
const say = (line) => fs.writeSync(1, line + "\n");
console.log = console.error;

const { OPCUAServer } = require("node-opcua-server");
const { OPCUACertificateManager } = require("node-opcua-certificate-manager");
const { StatusCodes } = require("node-opcua-status-code");
const { X509Certificate } = require("crypto");

const [port, folder] = process.argv.slice(2);
const readOnly = { kelvin: "Double", applied: "Float", setpoint: "Float", auto: "Boolean", room: "Double" };
const writable = { watts: "Float", dither: "Int16", heartbeat: "UInt16", status: "Int32" };

async function main() {
  const trust = new OPCUACertificateManager({ rootFolder: `${folder}/pki` });
  await trust.initialize();
  await trust.trustCertificate(new X509Certificate(fs.readFileSync(`${folder}/client.pem`)).raw);
  const server = new OPCUAServer({
    port: Number(port),
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    serverInfo: { applicationUri: "urn:server" },
    certificateFile: `${folder}/server.pem`,
    privateKeyFile: `${folder}/server.key`,
    serverCertificateManager: trust,
    userCertificateManager: trust,
    securityPolicies: ["None", "Basic256Sha256", "Aes128_Sha256_RsaOaep", "Aes256_Sha256_RsaPss"].map(
      (name) => `http://opcfoundation.org/UA/SecurityPolicy#${name}`,
    ),
    userManager: { isValidUser: (name, password) => name === "wary" && password === "sesame" },
  });
  await server.initialize();
  const space = server.engine.addressSpace;
  const namespace = space.registerNamespace("urn:oven");
  const nodes = {};
  for (const [name, dataType] of Object.entries({ ...readOnly, ...writable })) {
    const access = name in writable ? "CurrentRead | CurrentWrite" : "CurrentRead";
    const node = namespace.addVariable({
      organizedBy: space.rootFolder.objects,
      nodeId: `s=${name}`,
      browseName: name,
      dataType,
      accessLevel: access,
      userAccessLevel: access,
    });
    nodes[name] = (value, status = "Good", age = 0) =>
      node.setValueFromSource(
        { dataType, value: dataType === "Boolean" ? value === 1 : value },
        StatusCodes[status],
        new Date(Date.now() - 1000 * age),
      );
    nodes[name](0);
    const write = node.writeValue.bind(node);
    node.writeValue = (context, data, ...rest) => {
      say(`${name} ${data.value.value}`);
      return write(context, data, ...rest);
    };
  }
  let started;
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [name, value, ...rest] = line.split(" ");
    if (name) {
      nodes[name](Number(value), ...rest);
    } else {
      await (started ??= server.start()); // A PLC has its values before it answers.
      say("");
    }
  }
  process.exit(0);
}

main();
