/* Builds the page from its data. */

function main()
{
    const [data, text] = [ "data", "text" ].map(id => document.getElementById(id));

    if (data && text)
        text.textContent = JSON.parse(data.textContent ?? "").text;
}
