import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.*;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.codec.http.*;

/** NettyServer PORT: answers HTTP until SIGTERM. */
public class NettyServer extends SimpleChannelInboundHandler<HttpRequest> {
    static final long STALL_MS = 100;

    @Override
    protected void channelRead0(ChannelHandlerContext context, HttpRequest request) throws Exception {
        if (request.uri().equals("/block")) {
            Thread.sleep(STALL_MS);
        } else if (request.uri().equals("/compute")) {
            long end = System.nanoTime() + MILLISECONDS.toNanos(STALL_MS);
            while (System.nanoTime() < end) {}
        }
        HttpResponse response = new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.OK);
        HttpUtil.setContentLength(response, 0);
        context.writeAndFlush(response);
    }

    /** wrk resets its connections when it ends. */
    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        context.close();
    }

    public static void main(String[] arguments) throws Exception {
        EventLoopGroup acceptor = new NioEventLoopGroup(1), workers = new NioEventLoopGroup(2);
        // The quiet period is shorter than the default of 2 s, only to save time.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            acceptor.shutdownGracefully(300, 5000, MILLISECONDS);
            workers.shutdownGracefully(300, 5000, MILLISECONDS).syncUninterruptibly();
            acceptor.terminationFuture().syncUninterruptibly();
        }));
        new ServerBootstrap()
            .group(acceptor, workers)
            .channel(NioServerSocketChannel.class)
            .childHandler(new ChannelInitializer<Channel>() {
                @Override
                protected void initChannel(Channel channel) {
                    channel.pipeline().addLast(new HttpServerCodec(), new NettyServer());
                }
            })
            .bind("127.0.0.1", Integer.parseInt(arguments[0]))
            .sync().channel().closeFuture().sync();
    }
}
